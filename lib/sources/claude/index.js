'use strict'

// The wrapped queries and API clients of one observer, and the way from a budget's stop to them.

const { wrapClient } = require('./api/client.js')
const { Conversations } = require('./api/conversations.js')
const { wrapQuery } = require('./query/wrap.js')
const { Recent } = require('./recent.js')

/**
 * @typedef {Pick<import('../copilot/subscription.js').Sink, 'isOpen' | 'ready' | 'loggedId' | 'record' | 'warn'>
 *   & { canAbort: () => boolean }} Sink
 */

/** A query or an API call that has not ended. @typedef {{ agent: string, stop(): void, stopSubagent?(id: string): void }} Work */

const DEFAULT_AGENT = 'claude'
const MAX_REMEMBERED = 10_000

class Claude {
  /** It is bounded, because a stream that nobody reads never ends. @type {Map<Work, true>} */
  #working = new Recent(MAX_REMEMBERED)
  /** The agent of each session. A stop may come after the session's work has ended. @type {Map<string, string>} */
  #agents = new Recent(MAX_REMEMBERED)
  /** @type {Set<string>} */
  #overBudget = new Set()
  conversations = new Conversations()

  /** @param {Sink} sink */
  constructor(sink) {
    this.sink = sink
  }

  /** @param {(params: any) => any} query @param {string | undefined} agentName */
  wrapQuery(query, agentName) {
    return wrapQuery(this, query, agentName ?? DEFAULT_AGENT)
  }

  /** @param {object} client @param {string | undefined} agentName */
  wrapClient(client, agentName) {
    return this.sink.isOpen() ? wrapClient(this, client, agentName ?? DEFAULT_AGENT) : client
  }

  /** @param {Work} work @param {string} session */
  enter(work, session) {
    this.#working.set(work, true)
    this.#agents.set(session, work.agent)
  }

  /** @param {Work} work */
  leave(work) {
    this.#working.delete(work)
  }

  /** @param {string} agent */
  isOverBudget(agent) {
    return this.sink.isOpen() && this.#overBudget.has(agent)
  }

  /**
   * Stops all the work of the agent whose session is over budget, since a budget covers all of an agent's sessions.
   * If the budget is a sub-agent's, it stops only that one.
   * @param {import('../copilot/sessions.js').Stop} stop
   * @returns {boolean} false if the session did not come through here
   */
  stop({ session: id, subagentId }) {
    const agent =
      this.#agents.get(id) ?? [...this.#agents].find(([own]) => this.sink.loggedId(own) === id)?.[1]
    if (agent === undefined) return false
    if (subagentId === null) this.#overBudget.add(agent)
    for (const work of this.#working.keys()) {
      if (subagentId !== null) work.stopSubagent?.(subagentId)
      else if (work.agent === agent) work.stop()
    }
    return true
  }

  /** Each batch has a budget of its own. */
  renewBudgets() {
    this.#overBudget.clear()
  }
}

module.exports = { Claude }
