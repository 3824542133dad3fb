'use strict'

// Subscribes to the SDK's sessions: `wrap` from their first event, `attach` from now on.

/**
 * @typedef {object} Sink
 * @property {() => boolean} isOpen
 * @property {(agent: string, session: string, event: unknown) => void} record
 * @property {(agent: string, session: string, metrics: unknown) => void} baseline
 */

class Sessions {
  #sink
  /** Each session's agent, so that a resume need not name it again. @type {Map<string, string>} */
  #names = new Map()
  /** @type {WeakMap<object, Subscription>} */
  #subscriptions = new WeakMap()

  /** @param {Sink} sink */
  constructor(sink) {
    this.#sink = sink
  }

  /**
   * @template {object} Client
   * @param {Client} client
   * @returns {Client}
   */
  wrap(client) {
    if (typeof (/** @type {any} */ (client)?.createSession) !== 'function') {
      throw new TypeError('squad-observe: wrap() takes a client that has createSession()')
    }
    /** @type {WeakMap<Function, Function>} */
    const methods = new WeakMap()
    return new Proxy(client, {
      get: (target, key) => {
        const value = Reflect.get(target, key)
        if (typeof value !== 'function' || key === 'constructor') return value
        // Bound to the client itself, whose private fields a proxy lacks.
        if (!methods.has(value)) methods.set(value, this.#observed(key, value.bind(target)))
        return methods.get(value)
      },
      set: (target, key, value) => Reflect.set(target, key, value),
    })
  }

  /** @param {string | symbol} name @param {(...args: any[]) => any} method */
  #observed(name, method) {
    if (name === 'createSession') {
      return (/** @type {any} */ config, /** @type {unknown[]} */ ...rest) =>
        this.#open(config, config?.sessionId, false, (own) => method(own, ...rest))
    }
    if (name === 'resumeSession') {
      return (/** @type {string} */ id, /** @type {any} */ config, /** @type {unknown[]} */ ...rest) =>
        this.#open(config, id, true, (own) => method(id, own, ...rest))
    }
    return method
  }

  /**
   * @param {any} given the caller's config
   * @param {string | undefined} id
   * @param {boolean} isResume
   * @param {(config: object) => Promise<any>} open
   */
  async #open(given, id, isResume, open) {
    const { agentName, ...config } = given ?? {}
    if (!this.#sink.isOpen()) return open(config)

    const subscription = new Subscription(this.#sink, agentName ?? this.#names.get(id ?? ''), id)
    const { onEvent } = config
    config.onEvent = (/** @type {unknown} */ event) => {
      if (!subscription.isListening) subscription.deliver(event)
      return onEvent?.(event)
    }
    const session = await open(config)
    subscription.identify(session.sessionId)
    // An SDK without `onEvent` has delivered nothing by now.
    if (!subscription.hasDelivered && typeof session.on === 'function') subscription.listenTo(session)
    this.#remember(session, subscription)
    if (isResume) subscription.askForBaseline(session)
    return session
  }

  /** @param {any} session @param {string | undefined} agentName */
  attach(session, agentName) {
    if (typeof session?.on !== 'function') {
      throw new TypeError('squad-observe: attach() takes a session that has on()')
    }
    if (!this.#sink.isOpen()) return () => {}
    let subscription = this.#subscriptions.get(session)
    if (!subscription?.isActive) {
      const { sessionId = 'unknown' } = session
      subscription = new Subscription(this.#sink, agentName ?? this.#names.get(sessionId), sessionId)
      subscription.listenTo(session)
      subscription.askForBaseline(session)
      this.#remember(session, subscription)
    }
    return subscription.end.bind(subscription)
  }

  /** @param {any} session @param {Subscription} subscription */
  #remember(session, subscription) {
    this.#subscriptions.set(session, subscription)
    this.#names.set(session.sessionId, subscription.agent)
  }
}

class Subscription {
  isActive = true
  hasDelivered = false
  /** Whether events come by the session's `on`, which then takes the place of the config's `onEvent`. */
  isListening = false
  #sink
  #agentName
  #id
  /** Events that came before the session's id was known. @type {unknown[]} */
  #early = []
  /** @type {unknown} */
  #unsubscribe

  /** @param {Sink} sink @param {string | undefined} agentName @param {string | undefined} id */
  constructor(sink, agentName, id) {
    this.#sink = sink
    this.#agentName = agentName
    this.#id = id
  }

  get agent() {
    return (this.#agentName ??= `agent-${String(this.#id).slice(0, 8)}`)
  }

  /** @param {any} event */
  deliver(event) {
    if (!this.isActive) return
    if (!this.#sink.isOpen()) return this.end()
    this.hasDelivered = true
    if (this.#id !== undefined) return this.#sink.record(this.agent, this.#id, event)
    this.#early.push(event)
    if (typeof event?.data?.sessionId === 'string') this.identify(event.data.sessionId)
  }

  /** @param {string} id */
  identify(id = 'unknown') {
    this.#id ??= id
    for (const event of this.#early.splice(0)) this.#sink.record(this.agent, this.#id, event)
  }

  /** @param {any} session */
  listenTo(session) {
    this.isListening = true
    this.#unsubscribe = session.on((/** @type {unknown} */ event) => this.deliver(event))
  }

  /**
   * The runtime's totals are cumulative, so checking them needs those from before we listened.
   * @param {any} session
   */
  async askForBaseline(session) {
    try {
      const metrics = await session.rpc.usage.getMetrics()
      if (this.isActive) this.#sink.baseline(this.agent, String(this.#id), metrics)
    } catch {
      // Older runtimes can't say, and validation then tells as much.
    }
  }

  end() {
    this.isActive = false
    if (typeof this.#unsubscribe === 'function') this.#unsubscribe()
    this.#unsubscribe = undefined
  }
}

module.exports = { Sessions }
