'use strict'

// The link to a running engine. A request carries a number, its ticket, which comes back with the answer. The engine
// calls a callback, the bell, when there is something to pull: see src/engine/mailbox.rs.

const { clearTimeout, setTimeout } = require('node:timers')
const { emptySummary } = require('./empty.js')
const { atExit } = require('./exit.js')
const { hostJson, optionsJson, publicError } = require('./marshal.js')
const { Recorder } = require('./recorder.js')
const { Unpacker } = require('./rows.js')

const CLOSE_TICKET = 0
const SNAPSHOT_INTERVAL_MS = 250
/** The engine answers well within this even on a stalled disk. It is for an engine that is itself stuck. */
const ANSWER_LIMIT_MS = 15_000

/** @typedef {import('../index.js').Snapshot} Snapshot */
/** @typedef {import('../index.js').Summary} Summary */

/**
 * @typedef {object} Callbacks
 * @property {(name: string, value: unknown) => void} onNote
 * @property {(warning: import('./engine.js').Warning) => void} onExitWarning a warning pulled as the process exits
 * @property {() => void} onSnapshot a new snapshot is ready
 * @property {() => boolean} isWatching whether anyone wants snapshots
 * @property {() => void} onEnd the last batch has been closed, by `close` or because the process is ending
 */

class Link {
  engine
  recorder
  #callbacks
  /** @type {Map<number, (answer?: any) => void>} */
  #awaited = new Map()
  #lastTicket = CLOSE_TICKET
  #announcedAt = -Infinity
  #cancelAtExit
  #unpacker = new Unpacker()

  /**
   * @param {typeof import('./binding.js')} binding
   * @param {object} options
   * @param {Callbacks} callbacks
   * @param {string} [cliSession]
   */
  constructor(binding, options, callbacks, cliSession) {
    try {
      this.engine = new binding.Engine(
        optionsJson(options),
        hostJson(),
        Link.#bell(new WeakRef(this)),
        cliSession,
      )
    } catch (error) {
      throw publicError(error)
    }
    this.recorder = new Recorder(this.engine)
    this.#callbacks = callbacks
    this.#cancelAtExit = atExit(() => {
      this.engine.closeForExit()
      // An exiting process runs no more callbacks, and a short program may never have pulled its warnings.
      const { notes } = JSON.parse(this.engine.pull())
      for (const { name, value } of notes) if (name === 'warning') callbacks.onExitWarning(value)
      callbacks.onEnd()
    })
  }

  /**
   * The engine holds this callback for as long as it lives, so a strong reference to the link would keep both from
   * being collected. Until the link is closed, its exit hook keeps it alive.
   * @param {WeakRef<Link>} reference
   */
  static #bell(reference) {
    return () => {
      const link = reference.deref()
      if (link) link.#pull()
    }
  }

  /** @returns {Snapshot} */
  snapshot() {
    return this.#unpacker.unpack(this.engine.snapshot())
  }

  async flush() {
    await this.#ask(++this.#lastTicket, (ticket) => this.engine.flush(ticket))
  }

  /** @param {string} session @returns {Promise<string | undefined>} the name that the batch knows it by */
  async agentOf(session) {
    return (
      (await this.#ask(++this.#lastTicket, (ticket) => this.engine.agentOf(ticket, session))) ?? undefined
    )
  }

  /** @param {string | undefined} id @returns {Promise<Summary>} */
  async startBatch(id) {
    const ticket = ++this.#lastTicket
    await this.#ask(ticket, () => this.engine.startBatch(ticket, id))
    return this.#summary(ticket)
  }

  /** @returns {Promise<Summary>} */
  async close() {
    await this.#ask(CLOSE_TICKET, () => this.engine.close())
    // Listeners get the final snapshot, but no sooner than the usual interval after the one before.
    const wait = this.#announcedAt + SNAPSHOT_INTERVAL_MS - performance.now()
    if (wait > 0 && this.#callbacks.isWatching()) await new Promise((done) => setTimeout(done, wait + 1))
    this.#cancelAtExit()
    this.#callbacks.onEnd()
    this.#callbacks.onSnapshot()
    return this.#summary(CLOSE_TICKET)
  }

  /** @param {number} ticket @returns {Summary} */
  #summary(ticket) {
    const sent = this.engine.takeSummary(ticket)
    // It shares no row with the snapshots, which a listener may have changed.
    return sent ? new Unpacker().unpack(sent) : this.#lastKnown()
  }

  /** Stands in for a summary that did not come in time. */
  #lastKnown() {
    const summary = { ...emptySummary(), ...this.snapshot() }
    const message =
      'The engine did not finish in time, so the summary lacks the latest events and its cost is too low.'
    const warning = { code: 'engine_stalled', message }
    summary.warnings.push(warning)
    if (summary.totals.estimatedCost !== null) summary.totals.costSource = 'partial'
    this.#callbacks.onNote('warning', warning)
    return summary
  }

  /**
   * @param {number} ticket
   * @param {(ticket: number) => void} send
   * @returns {Promise<any>} undefined if no answer came in time
   */
  #ask(ticket, send) {
    try {
      send(ticket)
    } catch (error) {
      return Promise.reject(publicError(error))
    }
    return new Promise((resolve) => {
      /** @param {unknown} [answer] */
      const settle = (answer) => {
        this.#awaited.delete(ticket)
        clearTimeout(timer)
        resolve(answer)
      }
      // The timer also keeps the process alive for the answer, which the engine's bell never does.
      const timer = setTimeout(() => {
        this.#pull()
        settle()
      }, ANSWER_LIMIT_MS)
      this.#awaited.set(ticket, settle)
    })
  }

  #pull() {
    const { notes, hasSnapshot } = JSON.parse(this.engine.pull())
    if (hasSnapshot) {
      this.#announcedAt = performance.now()
      this.#callbacks.onSnapshot()
    }
    for (const { name, ticket, value } of notes) {
      if (name) this.#callbacks.onNote(name, value)
      else this.#awaited.get(ticket)?.(value)
    }
  }
}

module.exports = { Link }
