'use strict'

// Notices the ends that no session event reports: a deleted session, a stopped client, a dead runtime.

/** @typedef {import('../../engine.js').SessionEnd} SessionEnd */

/** The methods after which a client's runtime is gone: the SDK's, then Squad's. */
const STOPS = new Set(['stop', 'forceStop', 'disconnect', 'forceDisconnect', 'shutdown'])

class Lifecycle {
  /** @type {WeakSet<object>} */
  #watched = new WeakSet()
  #onSessionEnd
  #onRuntimeEnd

  /**
   * @param {(id: string, reason: SessionEnd) => void} onSessionEnd
   * @param {(owner: object, reason: SessionEnd) => void} onRuntimeEnd given a client or a connection
   */
  constructor(onSessionEnd, onRuntimeEnd) {
    this.#onSessionEnd = onSessionEnd
    this.#onRuntimeEnd = onRuntimeEnd
  }

  /**
   * Wraps a client's method, so that we notice when it deletes a session or stops the runtime.
   * @param {object} client
   * @param {string | symbol} name
   * @param {(...args: any[]) => any} method
   */
  observed(client, name, method) {
    if (name === 'deleteSession') return followed(method, (id) => this.#onSessionEnd(id, 'deleted'))
    if (!STOPS.has(String(name))) return method
    return followed(method, () => this.#onRuntimeEnd(client, 'runtime_stopped'))
  }

  /** @param {any} client */
  watchClient(client) {
    this.#once(client, () => {
      // Squad and the early SDKs call it `on`.
      const subscribe = client.onLifecycle ?? client.on
      subscribe.call(client, 'session.deleted', (/** @type {any} */ event) => {
        this.#onSessionEnd(event?.sessionId, 'deleted')
      })
    })
  }

  /**
   * The SDK has no public event for a runtime's death, so this listens to a session's JSON-RPC connection.
   * @param {any} connection
   */
  watchConnection(connection) {
    this.#once(connection, () => {
      connection.onClose(() => this.#onRuntimeEnd(connection, 'runtime_lost'))
      connection.onDispose(() => this.#onRuntimeEnd(connection, 'runtime_stopped'))
    })
  }

  /**
   * The early SDKs end a session with `destroy()`, and no event reports that.
   * @param {any} session
   */
  watchSession(session) {
    if (typeof session.destroy !== 'function' || 'disconnect' in session) return
    this.#once(session, () => {
      const value = followed(session.destroy.bind(session), () =>
        this.#onSessionEnd(session.sessionId, 'closed'),
      )
      Object.defineProperty(session, 'destroy', { value, configurable: true, writable: true })
    })
  }

  /** @param {object} subject @param {() => void} watch */
  #once(subject, watch) {
    if (this.#watched.has(subject)) return
    try {
      this.#watched.add(subject)
      watch()
    } catch {
      // This kind of object can't be watched. Most ends are still noticed through the client's own methods.
    }
  }
}

/**
 * @param {(...args: any[]) => any} method
 * @param {(...args: any[]) => void} then called with the same arguments, once the method has succeeded
 */
function followed(method, then) {
  return (/** @type {unknown[]} */ ...args) => {
    const result = method(...args)
    const done = (/** @type {unknown} */ value) => {
      then(...args)
      return value
    }
    return result instanceof Promise ? result.then(done) : done(result)
  }
}

module.exports = { Lifecycle }
