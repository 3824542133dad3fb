'use strict'

// Writes an event as a tape, whose format is in crates/capture/src/tape/mod.rs. This is the hot path: it
// takes plain JSON data only, and throws at anything else for `sanitize` to deal with.

const { Cut, MAX_DEPTH, MAX_TEXT, MAX_VALUES } = require('./sanitize.js')

const NULL = 0
const FALSE = 1
const TRUE = 2
const INT = 3
const FLOAT = 4
const TEXT = 5
const CUT = 6
const ARRAY = 7
const OBJECT = 8
const END = 9
const KEY = 10

const HEADER_WORDS = 3
const MAX_INT = 0x3ffffff
/** A value takes at most four words with its key, so whatever `sanitize` returns fits. */
const MAX_WORDS = 4 * (MAX_VALUES + 10_000)
const MAX_KEYS = 4096
const MAX_KEY_LENGTH = 64

/** The flag for a text that doesn't fit in a byte a character. */
const WIDE = 8
/** V8 tests this without a scan if it stores the string in one byte a character, as it does most strings. */
const WIDE_CHARACTER = /[\u0100-\uffff]/

const NOT_PLAIN = new Error('not plain JSON data')
const { getPrototypeOf, prototype: objectPrototype } = Object
const { hasOwnProperty } = objectPrototype
const { isArray, prototype: arrayPrototype } = Array

/** Reused for every event. Pages that are never written cost no memory. */
const words = new Uint32Array(MAX_WORDS)
const float = new Float64Array(1)
const floatWords = new Uint32Array(float.buffer)

/** Object keys by id. A recorder sends each new key to its engine before the first tape that uses it. */
const keys = /** @type {string[]} */ ([])
const keyIds = /** @type {Map<string, number>} */ (new Map())
/** Predicts the next key's id from the previous key and `shape`. Events repeat, so this saves most map look-ups. */
const successors = new Uint16Array(MAX_KEYS)

let end = 0
let previousKey = 0
/** A cheap hash of the event's type. A collision only costs a wrong prediction in `successors`. */
let shape = 0

// Each `put` takes the text so far, and returns it with its own strings added.

/** @param {string} text @param {string} string */
function putText(text, string) {
  words[end++] = (string.length << 4) | TEXT
  return text + string
}

/** @param {string} text @param {string} key */
function putKey(text, key) {
  const slot = (previousKey + shape) & (MAX_KEYS - 1)
  let id = successors[slot]
  if (keys[id] !== key) {
    id = keyIds.get(key) ?? -1
    if (id < 0) {
      if (keys.length === MAX_KEYS || key.length > MAX_KEY_LENGTH) return putText(text, key)
      id = keys.push(key) - 1
      keyIds.set(key, id)
    }
    successors[slot] = id
  }
  previousKey = id
  words[end++] = (id << 4) | KEY
  return text
}

/**
 * @param {string} text @param {unknown} value @param {number} depth
 * @returns {string}
 */
function putValue(text, value, depth) {
  if (typeof value === 'string') return putText(text, value)
  if (typeof value === 'number') {
    if ((value & MAX_INT) === value) {
      words[end++] = (value << 4) | INT
    } else {
      float[0] = value
      words[end++] = FLOAT
      words[end++] = floatWords[0]
      words[end++] = floatWords[1]
    }
  } else if (typeof value === 'boolean') {
    words[end++] = value ? TRUE : FALSE
  } else if (value === null || value === undefined) {
    words[end++] = NULL
  } else if (typeof value === 'object') {
    return putContainer(text, value, depth, undefined)
  } else {
    throw NOT_PLAIN
  }
  return text
}

/**
 * @param {string} text @param {any} value @param {number} depth
 * @param {readonly string[] | undefined} skip keys to leave out
 */
function putContainer(text, value, depth, skip) {
  if (depth > MAX_DEPTH) throw NOT_PLAIN
  const prototype = getPrototypeOf(value)
  if (prototype === objectPrototype || prototype === null) {
    words[end++] = OBJECT
    for (const key in value) {
      if (!hasOwnProperty.call(value, key) || (skip !== undefined && skip.includes(key))) continue
      const field = value[key]
      if (field !== undefined) text = putValue(putKey(text, key), field, depth + 1)
      if (end > MAX_WORDS) throw NOT_PLAIN
    }
  } else if (prototype === arrayPrototype && isArray(value) && !('toJSON' in value)) {
    words[end++] = ARRAY
    for (let index = 0; index < value.length; index++) {
      text = putValue(text, value[index], depth + 1)
      if (end > MAX_WORDS) throw NOT_PLAIN
    }
  } else if (value instanceof Cut) {
    words[end++] = (value.head.length << 4) | CUT
    words[end++] = value.length
    return text + value.head
  } else {
    throw NOT_PLAIN
  }
  words[end++] = END
  return text
}

/**
 * Fills `words` and returns the text that goes with them.
 * @param {string} agent @param {string} session @param {string} type @param {any} event
 * @param {readonly string[] | undefined} skip keys of the payload to leave out
 * @param {number} flags
 */
function encode(agent, session, type, event, skip, flags) {
  const prototype = getPrototypeOf(event)
  if (prototype !== objectPrototype && prototype !== null) throw NOT_PLAIN
  end = HEADER_WORDS
  previousKey = 0
  shape = type.length * 211
  let text = putText(putText(putText('', agent), session), type)
  let data
  words[end++] = OBJECT
  for (const key in event) {
    if (key === 'type' || !hasOwnProperty.call(event, key)) continue
    // Squad's own events have their payload's keys at the top level, so `skip` applies here too.
    if (skip !== undefined && skip.includes(key)) continue
    const field = event[key]
    if (key === 'data') data = field
    else if (field !== undefined) text = putValue(putKey(text, key), field, 1)
  }
  words[end++] = END
  if (data === undefined) words[end++] = END
  else if (typeof data === 'object' && data !== null) text = putContainer(text, data, 1, skip)
  else text = putValue(text, data, 1)

  if (end > MAX_WORDS || text.length > MAX_TEXT) throw NOT_PLAIN
  words[0] = end
  words[1] = text.length
  words[2] = WIDE_CHARACTER.test(text) ? flags | WIDE : flags
  return text
}

module.exports = { encode, keys, words }
