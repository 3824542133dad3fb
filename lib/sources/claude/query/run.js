'use strict'

// One call of `query()`: what is recorded of it, which of its messages the caller gets, and why it ended.

const { randomUUID } = require('node:crypto')
const { describe } = require('../../../listeners.js')
const { agentEvent, turnEvent } = require('../events.js')
const { Interrupter } = require('./interrupter.js')
const { Subagents, hasBlock } = require('./subagents.js')
const { Totals } = require('./totals.js')

/** @typedef {import('../events.js').Event} Event */
/** @typedef {'done' | 'closed' | 'aborted' | 'failed'} Reason */

const MAX_EARLY = 1000

class Run {
  #claude
  /** The caller's own. */
  #options
  /** @type {string | undefined} */
  #session
  /** Events that came before the session's id was known. @type {Event[]} */
  #early = []
  #subagents = new Subagents()
  /** @type {InstanceType<typeof Totals> | undefined} */
  #totals
  /** @type {InstanceType<typeof Interrupter> | undefined} */
  #interrupter
  /** How the latest prompt stands. @type {'none' | 'working' | 'succeeded' | 'failed'} */
  #prompt = 'none'
  /** A stop has `cut` only once something has ended early, since it may come too late. @type {'none' | 'sent' | 'cut'} */
  #stop = 'none'
  #hasEnded = false

  /** @param {InstanceType<typeof import('../index.js').Claude>} claude @param {string} agent @param {any} options */
  constructor(claude, agent, options) {
    this.#claude = claude
    this.agent = agent
    this.#options = options
    this.note('claude.query', { resumes: this.#resumes })
  }

  get #resumes() {
    return Boolean(this.#options.resume || this.#options.continue)
  }

  /** @param {any} query the SDK's own */
  start(query) {
    this.#totals = new Totals(query, (answer) => this.note('claude.usage', answer))
    this.#interrupter = new Interrupter(query, () => this.#closeByForce(query))
    // The totals are cumulative, so this answer tells what earlier queries spent.
    if (this.#resumes) this.#totals.ask()
    // The engine can't name a session before its first message, by when a call may be on its way.
    if (this.#claude.isOverBudget(this.agent)) this.stop()
  }

  /** @param {string} type @param {unknown} data */
  note(type, data) {
    this.#record({ type, data })
  }

  /** @param {unknown} turn */
  prompted(turn) {
    this.#prompt = 'working'
    this.#record(turnEvent(turn))
  }

  /**
   * @param {any} message
   * @returns {unknown[]} what the caller would have got from the SDK, which may be nothing
   */
  hear(message) {
    try {
      const isWanted = this.#isWanted(message)
      const event = agentEvent(message)
      // A hook that runs as a session starts doesn't settle which session that is.
      if (!event.type.startsWith('claude.system.hook_')) this.#identify(message.session_id)
      if (isWanted || !event.type.startsWith('claude.stream_event.content_block_')) this.#record(event)
      this.#follow(message)
      return isWanted ? [this.#asAsked(message)] : []
    } catch {
      // What we can't make sense of is still the caller's.
      return [message]
    }
  }

  /** Does nothing to a query at rest: the engine asks again when its next work begins. */
  stop() {
    const running = [...this.#subagents.running.keys()]
    if (this.#hasEnded || (this.#prompt !== 'working' && running.length === 0)) return
    if (this.#stop === 'none') this.#stop = 'sent'
    this.#interrupter?.interrupt(this.#options.perTaskStopAffordance ? running : [])
    // No result reports what stopped sub-agents spent, and the runtime may exit as soon as it has answered.
    this.#totals?.ask()
  }

  /** Does nothing unless that sub-agent is at work in this query. @param {string} wanted its id as the engine has it */
  stopSubagent(wanted) {
    const { sink } = this.#claude
    const id = [...this.#subagents.running.keys()].find((each) => sink.loggedId(each) === wanted)
    if (id === undefined) return
    this.#interrupter?.stopTask(id).catch((error) => {
      // It also fails for a sub-agent that has just ended.
      if (this.#hasEnded || !this.#subagents.running.has(id)) return
      sink.warn(
        'budget_unenforced',
        `A sub-agent of ${this.agent} is over budget and can't be aborted: ${describe(error)}`,
      )
    })
  }

  finished() {
    this.#end('done')
  }

  left() {
    this.#end('closed')
  }

  /** @param {unknown} error */
  threw(error) {
    if (this.#options.abortController?.signal?.aborted) this.#end('aborted')
    // The SDK throws after an error result, which has told of the error already.
    else if (this.#prompt === 'failed') this.#end('done')
    else this.#end('failed', describe(error))
  }

  /** @param {any} message */
  #isWanted(message) {
    const { type } = message
    if (type === 'stream_event' || (type === 'system' && message.status === 'requesting')) {
      return Boolean(this.#options.includePartialMessages)
    }
    if (!message.parent_tool_use_id || (type !== 'assistant' && type !== 'user')) return true
    return Boolean(this.#options.forwardSubagentText) || this.#subagents.isSentUnasked(message)
  }

  /** Partial messages also add a field to each result. @param {any} message */
  #asAsked(message) {
    if (message.type !== 'result' || this.#options.includePartialMessages) return message
    const { begun_message_ids: begun, ...rest } = message
    return begun === undefined ? message : rest
  }

  /** @param {any} message */
  #follow(message) {
    let hasHiddenSpend = false
    let wasCut = false
    if (message.type === 'result') {
      this.#prompt = message.is_error ? 'failed' : 'succeeded'
      wasCut = message.subtype === 'error_during_execution'
    } else if (message.type === 'user') {
      const isOfSubagent = message.parent_tool_use_id || message.tool_use_result?.totalTokens !== undefined
      hasHiddenSpend = isOfSubagent && hasBlock(message, 'tool_result')
    } else if (message.type === 'system') {
      if (message.subtype === 'init') this.#begin()
      hasHiddenSpend = this.#subagents.hear(message) || message.subtype === 'compact_boundary'
      wasCut = message.subtype === 'task_notification' && message.status === 'stopped'
    }
    if (wasCut && this.#stop === 'sent') this.#stop = 'cut'
    if (hasHiddenSpend && !this.#hasEnded && this.#claude.sink.isOpen()) this.#totals?.ask()
  }

  #begin() {
    this.#prompt = 'working'
    // The end of a background task starts a turn with no prompt, even if it was our stop that ended the task.
    if (this.#claude.isOverBudget(this.agent)) this.stop()
    else this.#stop = 'none'
  }

  /** @param {unknown} id */
  #identify(id) {
    if (typeof id !== 'string' || id === '' || id === this.#session || this.#hasEnded) return
    const hasChanged = this.#session !== undefined
    if (hasChanged) {
      this.#totals?.endSession()
      this.note('claude.query_ended', { reason: 'done' })
    }
    this.#session = id
    this.#claude.enter(this, id)
    if (hasChanged) this.note('claude.query', { resumes: false })
    for (const event of this.#early.splice(0)) this.#record(event)
  }

  /** @param {Event} event */
  #record(event) {
    const { sink } = this.#claude
    if (this.#hasEnded || !sink.isOpen()) return
    if (this.#session !== undefined) sink.record(this.agent, this.#session, event)
    else if (this.#early.length < MAX_EARLY) this.#early.push(event)
  }

  /** @param {any} query */
  #closeByForce(query) {
    try {
      query.close()
      this.#end('aborted')
    } catch (error) {
      const message = `${this.agent} is over budget and can't be aborted: ${describe(error)}`
      this.#claude.sink.warn('budget_unenforced', message)
    }
  }

  /** @param {Reason} reason @param {string} [message] */
  #end(reason, message) {
    if (this.#hasEnded) return
    const { sessionId, resume, forkSession } = this.#options
    // A runtime that failed to start has named no session, and its failure should still show.
    if (this.#session === undefined) this.#identify(sessionId || (!forkSession && resume))
    if (this.#session === undefined) this.#identify(randomUUID())
    this.#totals?.endSession()
    this.#interrupter?.cancel()
    const wasStopped = this.#stop === 'cut' && reason !== 'failed'
    this.note('claude.query_ended', { reason: wasStopped ? 'aborted' : reason, message })
    this.#hasEnded = true
    this.#claude.leave(this)
  }
}

module.exports = { Run }
