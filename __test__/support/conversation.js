'use strict'

// Agents whose calls are billed as a provider with a cache bills them, for tests of what was wasted.

const { randomUUID } = require('node:crypto')

/** USD a million tokens. */
const RATES = { input: 2, cache_read: 0.2, output: 10 }
const SYSTEM_TOKENS = 3000
const TOOL_TOKENS = 5000
const OUTPUT_TOKENS = 40

/** What that many tokens cost at one of the rates. */
const usd = (tokens, rate) => (tokens * RATES[rate]) / 1e6

/** One agent's conversation within a `RuntimeLog`. Each method returns the conversation. */
class Conversation {
  /** What each call has cost, in USD. */
  costs = []
  #input = SYSTEM_TOKENS + TOOL_TOKENS
  #sent = 0
  #spawn
  #content

  /** Without a `name` it is the session's own agent. `usage` has more fields for each call. */
  constructor(log, name, { model = 'gpt-4.1', caches = true, usage } = {}) {
    Object.assign(this, { log, model, caches, usage, agentId: name && randomUUID() })
    if (!name) return
    const toolCallId = (this.#spawn = randomUUID())
    log.add('tool.execution_start', { toolCallId, toolName: 'task', arguments: { name } })
    log.add('subagent.started', { toolCallId }, this.agentId)
  }

  #call(toolRequests) {
    const [inputTokens, cacheReadTokens] = [this.#input, this.caches ? this.#sent : 0]
    const counts = {
      input: inputTokens - cacheReadTokens,
      cache_read: cacheReadTokens,
      output: OUTPUT_TOKENS,
    }
    const tokenDetails = Object.entries(counts).map(([tokenType, tokenCount]) => {
      return { tokenType, tokenCount, batchSize: 1e6, costPerBatch: RATES[tokenType] * 1e11 }
    })
    const cost = Object.entries(counts).reduce((sum, [rate, tokens]) => sum + usd(tokens, rate), 0)
    const usage = {
      model: this.model,
      apiCallId: randomUUID(),
      inputTokens,
      cacheReadTokens,
      outputTokens: OUTPUT_TOKENS,
      toolTokenCount: TOOL_TOKENS,
      ...this.usage,
      copilotUsage: { totalNanoAiu: Math.round(cost * 1e11), tokenDetails },
    }
    this.costs.push(cost)
    this.#sent = inputTokens
    this.#input += OUTPUT_TOKENS
    this.#add('assistant.turn_start')
    this.#add('session.usage_record', { usage })
    this.#add('assistant.message', { toolRequests, content: this.#content })
    this.#content = undefined
  }

  /** What its next answer says. */
  say(content) {
    this.#content = content
    return this
  }

  #add(type, data) {
    this.log.add(type, data, this.agentId)
  }

  /** A call that asks for a tool, whose result has four characters a token. */
  tool(toolName, args, content) {
    const toolCallId = randomUUID()
    this.#call([{ name: toolName }])
    this.#add('tool.execution_start', { toolCallId, toolName, arguments: args })
    this.#add('tool.execution_complete', { toolCallId, success: true, result: { content } })
    this.#add('assistant.turn_end')
    this.#input += Math.ceil(content.length / 4)
    return this
  }

  run(command, output = 'fine', exitCode = 0) {
    return this.tool('bash', { command }, `${output}\n<exited with exit code ${exitCode}>`)
  }

  read(file, tokens) {
    return this.tool('view', { path: `/home/dev/app/${file}` }, 'word'.repeat(tokens))
  }

  /** That many calls, each with a small step of its own. */
  work(calls) {
    for (let call = 0; call < calls; call++) this.run(`make ${randomUUID().replace(/[\d-]/g, '')}${call}`)
    return this
  }

  /** A pause after which the provider's cache is gone. */
  rest(ms) {
    this.log.wait(ms)
    this.#sent = 0
    return this
  }

  /** The runtime drops that many tokens from the input. */
  shrink(tokens) {
    this.#input -= tokens
    this.#sent = Math.min(this.#sent, this.#input)
    return this
  }

  /** Its last call. */
  end(error) {
    this.#call([])
    this.#add('assistant.turn_end')
    if (!this.agentId) return this
    this.#add(error ? 'subagent.failed' : 'subagent.completed', { toolCallId: this.#spawn, error })
    this.log.add('tool.execution_complete', { toolCallId: this.#spawn, success: !error })
    return this
  }

  get cost() {
    return this.costs.reduce((sum, cost) => sum + cost, 0)
  }
}

module.exports = { Conversation, usd }
