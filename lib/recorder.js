'use strict'

// Encodes events and sends them to the engine. It accepts any value and never throws: a bad one is counted as refused.

const { encode, keys, words } = require('./encoder.js')
const { sanitize } = require('./sanitize.js')
const { textAt } = require('./sources/claude/events.js')
const { Translator } = require('./sources/claude/translator.js')

const URGENT = 1
const ALTERED = 2
const EMISSION = 4
/** Longer names are cut here, which loses nothing: the engine cuts them shorter still. */
const MAX_NAME = 8192
/** A getter that records an event each time that it is read would otherwise never end. */
const MAX_NESTED = 100

/** @typedef {'work' | 'subagent' | 'idle' | null} Signal */
/** @typedef {{ skip: string[] | undefined, flags: number, signal: Signal, mayBeRaw: boolean }} Hint */

/** @type {Hint} */
const NO_HINT = { skip: undefined, flags: 0, signal: null, mayBeRaw: true }

/** The encoder has one buffer, so an event that a getter records during encoding waits in `nested`. */
let isEncoding = false
/** @type {(() => void)[]} */
const nested = []

class Recorder {
  #engine
  #send
  /** @type {Map<string, Hint>} */
  #hints = new Map()
  #keysDefined = 0
  #translator = new Translator()

  /** @param {import('./binding.js').Engine} engine */
  constructor(engine) {
    this.#engine = engine
    this.#send = engine.sender(words)
    for (const [type, { skip, urgent, signal }] of Object.entries(JSON.parse(engine.encoderHints()))) {
      // No type of Claude's own has a dot, so nearly every other event is spared a look at its shape.
      const mayBeRaw = !type.includes('.')
      this.#hints.set(type, {
        skip: skip.length > 0 ? skip : undefined,
        flags: urgent ? URGENT : 0,
        signal,
        mayBeRaw,
      })
    }
  }

  /** What an event of this type says of whether its session is at work. @param {string} type */
  signalOf(type) {
    return (this.#hints.get(type) ?? NO_HINT).signal
  }

  /** @param {unknown} emission */
  publish(emission) {
    this.record('', '', { type: 'emission', data: emission }, EMISSION)
  }

  /** @param {unknown} agent @param {unknown} session @param {any} event */
  record(agent, session, event, kind = 0) {
    if (isEncoding) return this.#defer(agent, session, event, kind)
    isEncoding = true
    try {
      this.#attempt(agent, session, event, kind)
      for (let index = 0; index < nested.length; index++) nested[index]()
    } catch {
      // Only a stack overflow gets here, when the caller's stack was nearly full.
    } finally {
      if (nested.length > 0) nested.length = 0
      isEncoding = false
    }
  }

  /** @param {unknown} agent @param {unknown} session @param {unknown} event @param {number} kind */
  #defer(agent, session, event, kind) {
    if (nested.length < MAX_NESTED) nested.push(() => this.#attempt(agent, session, event, kind))
    else this.#engine.refuse()
  }

  /** @param {unknown} agent @param {unknown} session @param {any} event @param {number} kind */
  #attempt(agent, session, event, kind) {
    try {
      const type = event.type
      const { skip, flags, mayBeRaw } = this.#hints.get(type) ?? NO_HINT
      if (mayBeRaw && this.#translate(agent, session, type, event)) return
      if (typeof type !== 'string' || type === '') {
        // An answer of some other API has cost something, which must not pass for nothing.
        if (event.usage instanceof Object)
          this.#attempt(agent, session, { type: 'untyped', data: event }, kind)
        else this.#engine.refuse()
        return
      }
      let text
      try {
        text = encode(name(agent), name(session), name(type), event, skip, flags | kind)
      } catch {
        const { copy, altered } = sanitize(event, skip)
        text = encode(
          name(agent),
          name(session),
          name(type),
          copy,
          skip,
          flags | kind | (altered ? ALTERED : 0),
        )
      }
      while (this.#keysDefined < keys.length) this.#engine.defineKey(keys[this.#keysDefined++])
      this.#send(text)
    } catch {
      this.#engine.refuse()
    }
  }

  /**
   * Records a value if it is one of Claude's raw shapes, and says whether it was.
   * @param {unknown} agent @param {unknown} session @param {unknown} type @param {any} value
   */
  #translate(agent, session, type, value) {
    const events = this.#translator.translate(name(session), type, value)
    if (events === undefined) return false
    for (const event of events) this.#attempt(agent, session ?? textAt(value, 'session_id'), event, 0)
    return true
  }
}

/** @param {unknown} value */
function name(value) {
  if (typeof value === 'string') return value.length <= MAX_NAME ? value : value.slice(0, MAX_NAME)
  return typeof value === 'number' ? String(value) : 'unknown'
}

module.exports = { Recorder }
