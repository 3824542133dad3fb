'use strict'

// A map that forgets its oldest entries, for what would otherwise grow as long as the host runs.

/** @template Key, Value @extends {Map<Key, Value>} */
class Recent extends Map {
  #limit

  /** @param {number} limit */
  constructor(limit) {
    super()
    this.#limit = limit
  }

  /** @param {Key} key @param {Value} value */
  set(key, value) {
    // Deleting first makes it the newest entry.
    this.delete(key)
    if (this.size >= this.#limit) this.delete(/** @type {Key} */ (this.keys().next().value))
    return super.set(key, value)
  }
}

module.exports = { Recent }
