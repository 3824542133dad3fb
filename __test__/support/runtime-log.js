'use strict'

// Writes logs as the Copilot runtime does: bare events, in a folder that is named for the session.

const { randomUUID } = require('node:crypto')
const fs = require('node:fs')
const path = require('node:path')
const { summarize } = require('squad-observe')
const { scratch } = require('./observer.js')
const { gitRepository } = require('./project.js')

const NANO = 1e9

/** One model's entry in a shutdown. */
function metric(calls, inputTokens, outputTokens, credits) {
  return {
    requests: { count: calls, cost: 0 },
    usage: { inputTokens, outputTokens, cacheReadTokens: 0, cacheWriteTokens: 0 },
    totalNanoAiu: credits && credits * NANO,
  }
}

/** Each method adds events, 10 ms apart, and returns the log. */
class RuntimeLog {
  lines = []

  constructor({
    id = randomUUID(),
    cwd = '/home/dev/app',
    repository: name,
    at = Date.parse('2026-12-01T09:00:00Z'),
  } = {}) {
    Object.assign(this, { id, at })
    this.add('session.start', { sessionId: id, selectedModel: 'gpt-4.1', context: { cwd, repository: name } })
    this.add('subagent.selected', { agentName: 'squad' })
  }

  add(type, data = {}, agentId = undefined) {
    const timestamp = new Date((this.at += 10)).toISOString()
    this.lines.push(JSON.stringify({ type, data, agentId, id: randomUUID(), timestamp }))
    return this
  }

  /** Adds an event in the form that `logFile` takes. */
  addEvent([type, data], agentId) {
    return this.add(type, data, agentId)
  }

  wait(ms) {
    this.at += ms
    return this
  }

  prompt(content = 'Go on.') {
    return this.add('user.message', { content })
  }

  /** A turn up to its answer. With `credits`, the call has a usage record, as on newer runtimes. */
  answer({ agentId, credits, callsTools = false, message = {} } = {}) {
    this.add('assistant.turn_start', {}, agentId)
    if (credits) {
      const usage = { model: 'gpt-4.1', inputTokens: 1000, outputTokens: 100 }
      const copilotUsage = { totalNanoAiu: credits * NANO }
      this.add('session.usage_record', { usage: { ...usage, copilotUsage } }, agentId)
    }
    const toolRequests = callsTools ? [{ name: 'bash' }] : []
    return this.add('assistant.message', { toolRequests, ...message }, agentId)
  }

  /** A whole turn that calls no tool. */
  turn(options = {}) {
    return this.answer(options).add('assistant.turn_end', {}, options.agentId)
  }

  /** A turn up to the start of its tool call, whose id is `call`. */
  tool(toolName, args, options = {}) {
    this.answer({ ...options, callsTools: true })
    return this.add('tool.execution_start', { toolCallId: 'call', toolName, arguments: args })
  }

  endTool() {
    return this.add('tool.execution_complete', { toolCallId: 'call', success: true }).add(
      'assistant.turn_end',
    )
  }

  /** A turn up to the start of a sub-agent, whose id is its name. */
  spawn(name, options = {}) {
    return this.tool('task', { name }, options).add('subagent.started', { toolCallId: 'call' }, name)
  }

  /** A turn in which a sub-agent makes one call. */
  delegate(name, options = {}) {
    this.spawn(name, options).turn({ ...options, agentId: name })
    return this.add('subagent.completed', { toolCallId: 'call' }, name).endTool()
  }

  checkpoint(credits) {
    return this.add('session.usage_checkpoint', { totalNanoAiu: credits * NANO })
  }

  shutdown(modelMetrics, { credits, ...rest } = {}) {
    const totalNanoAiu = credits && credits * NANO
    return this.add('session.shutdown', { shutdownType: 'routine', modelMetrics, totalNanoAiu, ...rest })
  }

  /** A shutdown whose totals are all of the selected model. */
  shutdownWith(calls, inputTokens, outputTokens, credits) {
    return this.shutdown({ 'gpt-4.1': metric(calls, inputTokens, outputTokens, credits) }, { credits })
  }

  /** The same, after that many calls of the size that `answer` makes. */
  shutdownAfter(calls, credits) {
    return this.shutdownWith(calls, calls * 1000, calls * 100, credits)
  }

  resume() {
    return this.wait(3_600_000).add('session.resume', { selectedModel: 'gpt-4.1' })
  }

  /** A new session that begins with this one's events. Both get a note of it, as from the CLI. */
  fork(id = randomUUID()) {
    const fork = Object.assign(new RuntimeLog(), { id, at: this.wait(1000).at })
    const start = JSON.parse(this.lines[0])
    Object.assign(start, {
      timestamp: new Date(fork.at).toISOString(),
      data: { ...start.data, sessionId: id },
    })
    fork.lines = [JSON.stringify(start), ...this.lines.slice(1)]
    this.add('session.info', { infoType: 'fork', message: `Forked this session into "Copy" (${id}).` })
    const message = `Forked from "Work" (${this.id}) as "Copy" (${id}).`
    return fork.add('session.info', { infoType: 'fork', message }).add('session.resume')
  }

  get text() {
    return this.lines.map((line) => `${line}\n`).join('')
  }

  /** Writes what is new under `home`, marked as open in the process `pid` if given, and returns the file. */
  write({ home = scratch(), pid } = {}) {
    const file = path.join(home, 'session-state', this.id, 'events.jsonl')
    fs.mkdirSync(path.dirname(file), { recursive: true })
    if (pid) fs.writeFileSync(path.join(path.dirname(file), `inuse.${pid}.lock`), `${pid}\n`)
    const written = fs.existsSync(file) ? fs.statSync(file).size : 0
    fs.appendFileSync(file, Buffer.from(this.text).subarray(written))
    return file
  }
}

/** A git repository, an empty Copilot home, and the options that run the command in them. */
function repository() {
  const [{ cwd, git }, home] = [gitRepository(), scratch()]
  return { cwd, git, home, options: { cwd, env: { COPILOT_HOME: home } } }
}

/** The summary of a log whose runtime is still at work. */
const running = (log) => summarize(log.write({ pid: process.pid }))

module.exports = { RuntimeLog, metric, repository, running }
