'use strict'

// The slow, safe path: copies any value into plain JSON data of bounded size. Where
// JSON.stringify has an answer and it fits, the copy stringifies to the same.

const { isBoxedPrimitive } = require('node:util').types

const MAX_DEPTH = 100
const MAX_VALUES = 250_000
/** In UTF-16 units, for all of an event's strings and keys. */
const MAX_TEXT = 8 << 20
/** The part of the text budget that long strings may not use, so that the ids and names after them stay whole. */
const RESERVE = 1 << 20
const SHORT = 256
/** How many top-level fields of the event and its payload are still kept after `MAX_VALUES` is reached. */
const SPARE_FIELDS = 1000
const MAX_BYTES_SHOWN = 4096

/** The start of a string that is too long, and its full length. The engine redacts the start, then marks the cut. */
class Cut {
  head
  length

  /** @param {string} head @param {number} length */
  constructor(head, length) {
    this.head = head
    this.length = length
  }
}

class Copier {
  altered = false
  #values = MAX_VALUES
  #text = MAX_TEXT - RESERVE / 4
  /** @type {Set<object>} */
  #ancestors = new Set()
  #skip

  /** @param {readonly string[] | undefined} skip */
  constructor(skip) {
    this.#skip = skip
  }

  /**
   * @param {any} holder @param {string | number} key @param {number} depth
   * @returns {unknown}
   */
  field(holder, key, depth) {
    this.#values--
    try {
      let value = holder[key]
      if (ArrayBuffer.isView(value) && value.byteLength > MAX_BYTES_SHOWN) {
        return this.#replaced(`${value.byteLength} bytes`)
      }
      if (depth > 0 && Object(value) === value && typeof value.toJSON === 'function') {
        value = value.toJSON(String(key))
      }
      return this.#value(isBoxedPrimitive(value) ? value.valueOf() : value, depth)
    } catch {
      return this.#replaced('unreadable')
    }
  }

  /** @param {unknown} value @param {number} depth */
  #value(value, depth) {
    if (typeof value === 'string') return this.#string(value)
    if (typeof value === 'function' || typeof value === 'symbol') return undefined
    if (typeof value === 'bigint') {
      this.altered = true
      return Number.isSafeInteger(Number(value)) ? Number(value) : this.#string(String(value))
    }
    if (typeof value !== 'object' || value === null) return value
    if (this.#ancestors.has(value)) return this.#replaced('circular')
    if (depth > MAX_DEPTH) return this.#replaced('too deep')
    this.#ancestors.add(value)
    try {
      return Array.isArray(value) ? this.#array(value, depth) : this.#object(value, depth)
    } finally {
      this.#ancestors.delete(value)
    }
  }

  /** @param {string} string */
  #string(string) {
    const room = Math.max(0, string.length <= SHORT ? this.#text : this.#text - RESERVE)
    const kept = string.length <= room ? string.length : Math.min(room, RESERVE)
    this.#text -= kept
    if (kept === string.length) return string
    this.altered = true
    return new Cut(string.slice(0, kept), string.length)
  }

  /** @param {unknown[]} array @param {number} depth */
  #array(array, depth) {
    const copy = []
    for (let index = 0; index < array.length; index++) {
      if (this.#values <= 0) return [...copy, this.#replaced(`${array.length - index} more`)]
      copy.push(this.field(array, index, depth + 1))
    }
    return copy
  }

  /** @param {object} object @param {number} depth */
  #object(object, depth) {
    const copy = Object.create(null)
    for (const key of Object.keys(object)) {
      if (depth <= 1 && this.#skip?.includes(key)) continue
      const isSpent = this.#values <= (depth <= 1 ? -SPARE_FIELDS : 0)
      const room = key.length <= SHORT ? this.#text : this.#text - RESERVE
      if (isSpent || key.length > room) {
        this.altered = true
        if (isSpent) break
        continue
      }
      this.#text -= key.length
      copy[key] = this.field(object, key, depth + 1)
    }
    return copy
  }

  /** @param {string} why */
  #replaced(why) {
    this.altered = true
    return this.#string(`[${why}]`)
  }
}

/**
 * @param {object} event
 * @param {readonly string[] | undefined} skip keys of the payload to leave out
 * @returns {{ copy: unknown, altered: boolean }} `altered` if anything had to be replaced or cut
 */
function sanitize(event, skip) {
  const copier = new Copier(skip)
  const copy = copier.field({ event }, 'event', 0)
  return { copy, altered: copier.altered }
}

module.exports = { Cut, MAX_DEPTH, MAX_TEXT, MAX_VALUES, sanitize }
