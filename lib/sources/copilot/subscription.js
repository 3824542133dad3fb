'use strict'

// One session's events on their way to the engine, and the little that is asked of the session in return.

const { Aborter } = require('./aborter.js')

/**
 * @typedef {object} Sink
 * @property {() => boolean} isOpen
 * @property {() => Promise<unknown> | undefined} ready something to wait for before a session may spend
 * @property {(session: string) => Promise<string | undefined>} agentOf the name that the batch knows it by
 * @property {(session: string) => string | undefined} loggedId its id as the engine has it, which a pattern may mask
 * @property {(agent: string, session: string, event: unknown) => void} record
 * @property {(type: string) => import('../../recorder.js').Signal} signalOf
 * @property {(agent: string, session: string, metrics: unknown) => void} baseline
 * @property {(agent: string, session: string, metadata: unknown) => void} workspace
 * @property {(agent: string, session: string, reason: SessionEnd) => void} ended
 * @property {(code: string, message: string) => void} warn
 * @property {(message: string) => void} stopped a budget has stopped someone
 */

/** @typedef {import('../../engine.js').SessionEnd} SessionEnd */

class Subscription {
  isActive = true
  /** Whether events come by the session's `on`, which then takes the place of the config's `onEvent`. */
  isListening = false
  #delivered = 0
  /** @type {number | undefined} */
  #deliveredAtFailure
  /** @type {SessionEnd | undefined} */
  #end
  #sink
  #aborter
  #agentName
  #id
  /** Events that came before the session's id was known. @type {unknown[]} */
  #early = []
  /** @type {unknown} */
  #unsubscribe
  /** Weak, since a subscription outlives its session. @type {WeakRef<any> | undefined} */
  #session

  /**
   * @param {Sink} sink
   * @param {string | undefined} agentName
   * @param {string | undefined} id
   * @param {{ isAttached?: boolean }} [options] an attached session may be at work already
   */
  constructor(sink, agentName, id, { isAttached = false } = {}) {
    this.#sink = sink
    this.#aborter = new Aborter(!isAttached)
    this.#agentName = agentName
    this.#id = id
  }

  get agent() {
    return (this.#agentName ??= `agent-${this.id.slice(0, 8)}`)
  }

  get id() {
    return String(this.#id)
  }

  get session() {
    return this.#session?.deref()
  }

  /** @param {any} event */
  deliver(event) {
    if (!this.isActive) return
    if (!this.#sink.isOpen()) return this.detach()
    this.#delivered++
    this.#aborter.hear(this.#sink.signalOf(event?.type), event)
    if (this.#id !== undefined) {
      this.#sink.record(this.agent, this.#id, event)
      // An event that was still queued when the session ended must not bring it back to work.
      if (this.#end) this.#sink.ended(this.agent, this.#id, this.#end)
      return
    }
    this.#early.push(event)
    if (typeof event?.data?.sessionId === 'string') this.#identify(event.data.sessionId)
  }

  /** @param {string} id */
  #identify(id = 'unknown') {
    this.#id ??= id
    for (const event of this.#early.splice(0)) this.#sink.record(this.agent, this.#id, event)
  }

  /** @param {any} session the SDK's own */
  bind(session) {
    this.#session = new WeakRef(session)
    this.#identify(session.sessionId)
    // An SDK without `onEvent` has delivered nothing by now.
    if (this.#delivered > 0 || typeof session.on !== 'function') return
    this.isListening = true
    this.#unsubscribe = session.on((/** @type {unknown} */ event) => this.deliver(event))
  }

  /** The runtime's totals are cumulative, so checking them needs those from before we listened. */
  async askForBaseline() {
    try {
      const { rpc } = this.session
      const isAtRest = (async () => (await rpc.metadata.activity()).hasActiveWork === false)().catch(
        () => false,
      )
      const metrics = await rpc.usage.getMetrics()
      if (this.isActive) this.#sink.baseline(this.agent, this.id, metrics)
      // In mid-work the answer can cross a call's usage event and be one call off, so it is kept only as a guess.
      if (!(await isAtRest) && this.isActive) this.#sink.baseline(this.agent, this.id, null)
    } catch {
      // Older runtimes can't say, and the validation then gives that as its reason.
    }
  }

  /** The runtime's events give the working directory alone, and an attached session sent them before we listened. */
  async askForWorkspace() {
    try {
      const { session } = this
      // The early SDKs have it only in the first event of the session's history.
      const metadata = session.rpc?.metadata
        ? await session.rpc.metadata.snapshot()
        : { workspace: (await session.getMessages())[0].data.context }
      if (this.isActive) this.#sink.workspace(this.agent, this.id, metadata)
    } catch {
      // It stays unknown.
    }
  }

  /**
   * Rejects once it is clear that the session works on and can't be aborted.
   * @param {string | null} subagentId as the engine has it, if only that sub-agent is to stop
   * @returns {Promise<boolean>} whether this has ended work that no earlier call had ended
   */
  async abort(subagentId) {
    const { session } = this
    if (!session || this.#end) return false
    try {
      if (subagentId === null) return await this.#aborter.abort(session)
      return await this.#aborter.cancel(session, subagentId, this.#sink.loggedId)
    } catch (error) {
      // It also fails for a session that has just ended, but that one sends nothing more.
      this.#deliveredAtFailure ??= this.#delivered
      if (this.#delivered > this.#deliveredAtFailure) throw error
      return false
    }
  }

  /** @param {SessionEnd} reason */
  ended(reason) {
    if (!this.isActive || (this.#end && reason !== 'deleted')) return
    this.#end = reason
    this.#sink.ended(this.agent, this.id, reason)
  }

  detach() {
    this.ended('detached')
    this.isActive = false
    if (typeof this.#unsubscribe === 'function') this.#unsubscribe()
    this.#unsubscribe = undefined
  }
}

module.exports = { Subscription }
