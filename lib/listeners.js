'use strict'

// Listeners by event name. One that throws or rejects harms neither the host nor the others.

const NAMES = ['snapshot', 'diagnostic', 'emission', 'budget', 'warning']

/** @typedef {(value: any) => unknown} Listener */

class Listeners {
  /** @type {Map<string, Listener[]>} */
  #byName = new Map(NAMES.map((name) => [name, []]))
  /** @type {WeakSet<Listener>} */
  #failed = new WeakSet()
  #onFailure

  /** @param {(message: string) => void} onFailure called once for each listener that fails */
  constructor(onFailure) {
    this.#onFailure = onFailure
  }

  /** @param {string} name @param {Listener} listener */
  add(name, listener) {
    if (typeof listener !== 'function') throw new TypeError('squad-observe: a listener must be a function')
    this.#byName.set(name, [...this.#of(name), listener])
  }

  /** @param {string} name @param {Listener} listener */
  remove(name, listener) {
    const index = this.#of(name).lastIndexOf(listener)
    if (index >= 0) this.#byName.set(name, this.#of(name).toSpliced(index, 1))
  }

  /** @param {string} name */
  has(name) {
    return this.#of(name).length > 0
  }

  /** @param {string} name @param {unknown} value */
  emit(name, value) {
    for (const listener of this.#of(name)) {
      /** @param {unknown} error */
      const fail = (error) => {
        if (this.#failed.has(listener)) return
        this.#failed.add(listener)
        this.#onFailure(`A \`${name}\` listener failed: ${describe(error)}`)
      }
      try {
        const result = listener(value)
        if (result instanceof Promise) result.catch(fail)
      } catch (error) {
        fail(error)
      }
    }
  }

  /** @param {string} name */
  #of(name) {
    const listeners = this.#byName.get(name)
    if (listeners) return listeners
    throw new TypeError(`squad-observe: there is no \`${String(name)}\` event, only ${NAMES.join(', ')}`)
  }
}

/** @param {any} error anything that was thrown */
function describe(error) {
  try {
    return String(error?.message ?? error)
  } catch {
    return 'an error that cannot be shown'
  }
}

module.exports = { Listeners, describe }
