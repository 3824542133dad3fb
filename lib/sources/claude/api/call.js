'use strict'

// One call of the Messages API, from its request to its Message or its failure.

const { describe } = require('../../../listeners.js')
const { Assembly } = require('../assembly.js')
const { messageEvent, streamEvent, turnEvent, valueAt } = require('../events.js')

class Call {
  #claude
  #exchange
  /** @type {AbortSignal | undefined} */
  #callersSignal
  /** Only where a budget can abort. @type {AbortController | undefined} */
  #controller
  #passOnAbort = () => this.#controller?.abort(this.#callersSignal?.reason)
  /** Set once a budget has stopped the call. @type {Error | undefined} */
  budgetError
  /** @type {InstanceType<typeof Assembly> | undefined} */
  #assembly
  #hasEnded = false

  /**
   * @param {InstanceType<typeof import('../index.js').Claude>} claude
   * @param {string} agent
   * @param {any} params
   * @param {AbortSignal | undefined} signal the caller's
   */
  constructor(claude, agent, params, signal) {
    this.#claude = claude
    this.agent = agent
    this.#callersSignal = signal
    this.#exchange = claude.conversations.place(agent, params)
    if (claude.sink.canAbort()) {
      this.#controller = new AbortController()
      if (signal?.aborted) this.#passOnAbort()
      else signal?.addEventListener('abort', this.#passOnAbort)
    }
    for (const turn of this.#exchange.newTurns) this.#record(turnEvent(turn))
    this.#record({ type: 'claude.request', data: { model: params.model } })
    claude.enter(this, this.#exchange.session)
    // Given a signal that is aborted already, the SDK sends nothing, and still returns its own kind of promise.
    if (claude.isOverBudget(agent)) this.stop()
  }

  /** What the SDK should get in place of the caller's signal, if anything. */
  get signal() {
    return this.#controller?.signal
  }

  stop() {
    this.budgetError = new Error(`squad-observe: ${this.agent} is over budget, so its call was stopped`)
    this.failed(this.budgetError, true)
    this.#controller?.abort(this.budgetError)
  }

  /** @param {any} event the next of its stream */
  hear(event) {
    if (this.#hasEnded) return
    try {
      this.#record(streamEvent(event))
      if (event.type === 'message_start') this.#assembly = new Assembly(event.message)
      else if (event.type !== 'message_stop') this.#assembly?.add(event)
      else if (this.#assembly) this.answered(this.#assembly.finish())
    } catch {
      // What we can't make sense of is still the caller's.
    }
  }

  /** @param {unknown} message */
  answered(message) {
    if (this.#hasEnded) return
    this.#record(messageEvent(message))
    this.#end()
    this.#exchange.answered(valueAt(message, 'id'), valueAt(message, 'content'))
  }

  /**
   * @param {unknown} error
   * @param {boolean} [aborted]
   * @returns {unknown} what the caller should be thrown
   */
  failed(error, aborted = this.#callersSignal?.aborted === true) {
    if (!this.#hasEnded) {
      const data = { status: valueAt(error, 'status'), message: describe(error), aborted }
      this.#record({ type: 'claude.request_failed', data })
      this.#end()
      this.#exchange.failed()
    }
    return this.budgetError ?? error
  }

  /** Does nothing if the stream was whole. @param {boolean} wasLeft whether its reader gave it up */
  streamEnded(wasLeft) {
    const aborted = wasLeft || this.#callersSignal?.aborted === true
    this.failed(aborted ? 'The stream was aborted.' : 'The stream ended before its message did.', aborted)
  }

  #end() {
    this.#hasEnded = true
    this.#assembly = undefined
    this.#callersSignal?.removeEventListener?.('abort', this.#passOnAbort)
    this.#claude.leave(this)
  }

  /** @param {import('../events.js').Event} event */
  #record(event) {
    const { sink } = this.#claude
    if (sink.isOpen()) sink.record(this.agent, this.#exchange.session, event)
  }
}

module.exports = { Call }
