'use strict'

// Subscribes to the SDK's sessions, or to Squad's: `wrap` from their first event, `attach` from now on.

const { agentNameOf } = require('./agent-name.js')
const { Lifecycle } = require('./lifecycle.js')
const { describe } = require('../../listeners.js')
const { Subscription } = require('./subscription.js')

/** @typedef {InstanceType<typeof Subscription>} Followed */
/** What a budget asks for. @typedef {{ agent: string, session: string, subagentId: string | null, message: string }} Stop */

class Sessions {
  #sink
  /** Each session's latest subscription, so that a resume need not name its agent again. @type {Map<string, Followed>} */
  #byId = new Map()
  /** The agents that a budget has failed to stop. @type {Set<string>} */
  #unstoppable = new Set()
  /** The sessions of each client and of each connection. @type {WeakMap<object, Followed[]>} */
  #byOwner = new WeakMap()
  #lifecycle = new Lifecycle(
    (id, reason) => this.#byId.get(id)?.ended(reason),
    (owner, reason) => {
      for (const subscription of this.#byOwner.get(owner)?.splice(0) ?? []) {
        // One that was resumed elsewhere lives on.
        if (this.#byId.get(subscription.id) === subscription) subscription.ended(reason)
      }
    },
  )

  /** @param {import('./subscription.js').Sink} sink */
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
        if (!methods.has(value)) methods.set(value, this.#observed(target, key, value.bind(target)))
        return methods.get(value)
      },
      set: (target, key, value) => Reflect.set(target, key, value),
    })
  }

  /** @param {object} client @param {string | symbol} name @param {(...args: any[]) => any} method */
  #observed(client, name, method) {
    if (name === 'createSession') {
      return (/** @type {any} */ config, /** @type {unknown[]} */ ...rest) =>
        this.#open(client, config, config?.sessionId, false, (own) => method(own, ...rest))
    }
    if (name === 'resumeSession') {
      return (/** @type {string} */ id, /** @type {any} */ config, /** @type {unknown[]} */ ...rest) =>
        this.#open(client, config, id, true, (own) => method(id, own, ...rest))
    }
    return this.#sink.isOpen() ? this.#lifecycle.observed(client, name, method) : method
  }

  /**
   * @param {object} client
   * @param {any} given the caller's config
   * @param {string | undefined} id
   * @param {boolean} isResume
   * @param {(config: object) => Promise<any>} open
   */
  async #open(client, given, id, isResume, open) {
    const { agentName, ...config } = given ?? {}
    if (!this.#sink.isOpen()) return open(config)

    let name = agentName ?? this.#byId.get(id ?? '')?.agent
    if (name === undefined && isResume) name = await this.#sink.agentOf(String(id))
    const ready = this.#sink.ready()
    if (ready) await ready

    const subscription = new Subscription(this.#sink, name ?? agentNameOf(config), id)
    const { onEvent } = config
    config.onEvent = (/** @type {unknown} */ event) => {
      if (!subscription.isListening) subscription.deliver(event)
      return onEvent?.(event)
    }
    const session = await open(config)
    this.#follow(subscription, unwrapped(session), isResume)
    this.#own(client, subscription)
    this.#lifecycle.watchClient(client)
    return session
  }

  /** @param {any} given @param {string | undefined} agentName */
  attach(given, agentName) {
    if (typeof given?.on !== 'function') {
      throw new TypeError('squad-observe: attach() takes a session that has on()')
    }
    if (!this.#sink.isOpen()) return () => {}
    const session = unwrapped(given)
    const { sessionId = 'unknown' } = session
    let subscription = this.#byId.get(sessionId)
    if (!subscription?.isActive || subscription.session !== session) {
      subscription = new Subscription(this.#sink, agentName ?? subscription?.agent, sessionId, {
        isAttached: true,
      })
      // Whatever it has spent so far, we did not see.
      this.#sink.baseline(subscription.agent, subscription.id, null)
      this.#follow(subscription, session, true)
    }
    return subscription.detach.bind(subscription)
  }

  /** @param {Followed} subscription @param {any} session @param {boolean} hasPast */
  #follow(subscription, session, hasPast) {
    subscription.bind(session)
    this.#byId.set(subscription.id, subscription)
    if (hasPast) subscription.askForBaseline()
    subscription.askForWorkspace()
    this.#lifecycle.watchSession(session)
    if (!(session.connection instanceof Object)) return
    this.#own(session.connection, subscription)
    this.#lifecycle.watchConnection(session.connection)
  }

  /** @param {object} owner @param {Followed} subscription */
  #own(owner, subscription) {
    if (!this.#byOwner.has(owner)) this.#byOwner.set(owner, [])
    this.#byOwner.get(owner)?.push(subscription)
  }

  /**
   * Aborts a session or a sub-agent that is over its budget.
   * @param {Stop} stop
   */
  async stop({ agent, session: id, subagentId, message }) {
    const subscription =
      this.#byId.get(id) ?? [...this.#byId.values()].find((each) => this.#sink.loggedId(each.id) === id)
    if (subscription?.isActive === false) return
    try {
      if (!subscription) throw new Error('its session came through neither wrap() nor attach()')
      if (await subscription.abort(subagentId)) this.#sink.stopped(message)
    } catch (error) {
      const who = subagentId === null ? agent : `A sub-agent of ${agent}`
      if (this.#unstoppable.has(who)) return
      this.#unstoppable.add(who)
      this.#sink.warn('budget_unenforced', `${who} is over budget and can't be aborted: ${describe(error)}`)
    }
  }
}

/**
 * Squad's wrapper has no way to hear every event, and strips their ids.
 * @param {any} session
 */
function unwrapped(session) {
  return typeof session.inner?.on === 'function' ? session.inner : session
}

module.exports = { Sessions }
