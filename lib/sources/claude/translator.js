'use strict'

// Picks Claude's raw shapes out of what `record()` is given, and turns them into events.
//
// Squad shortens Copilot's types to `message`, `message_delta` and `error`, which the API uses too. So a type alone
// never decides: the shape does.

const { Assembly } = require('./assembly.js')
const { agentEvent, messageEvent, streamEvent, textAt, turnEvent, valueAt } = require('./events.js')
const { Recent } = require('./recent.js')

/** @typedef {import('./events.js').Event} Event */

const MAX_STREAMS = 1024

class Translator {
  /** The open stream of each session. @type {Map<string, InstanceType<typeof Assembly>>} */
  #streams = new Recent(MAX_STREAMS)
  /** The id of the Message that was last assembled in each session. @type {Map<string, unknown>} */
  #assembled = new Recent(MAX_STREAMS)

  /**
   * @param {string} session
   * @param {unknown} type the value's own, which the caller has read already
   * @param {unknown} value
   * @returns {Event[] | undefined} undefined if the value is not Claude's
   */
  translate(session, type, value) {
    if (type === undefined) return this.#turn(session, value)
    if (typeof type !== 'string' || type === '') return undefined
    if (isAgentMessage(type, value)) return [agentEvent(value)]
    if (type === 'message') return isAnswer(value) ? this.#message(session, value) : undefined
    const isOfStream = type === 'ping' ? this.#streams.has(session) : isStreamEvent(type, value)
    return isOfStream ? [streamEvent(value), ...this.#assemble(session, type, value)] : undefined
  }

  /** @param {string} session @param {unknown} turn */
  #turn(session, turn) {
    const role = textAt(turn, 'role')
    if (role === 'user') return [turnEvent(turn)]
    if (role !== 'assistant') return undefined
    // Without usage it is only the host's copy of an answer, made for the next request.
    return isObjectAt(turn, 'usage') ? this.#message(session, turn) : []
  }

  /** @param {string} session @param {unknown} message */
  #message(session, message) {
    const event = messageEvent(message)
    return event.id !== undefined && event.id === this.#assembled.get(session) ? [] : [event]
  }

  /** @param {string} session @param {string} type @param {any} event @returns {Event[]} */
  #assemble(session, type, event) {
    try {
      const stream = this.#streams.get(session)
      if (type === 'message_start') this.#streams.set(session, new Assembly(event.message))
      else if (type === 'message_stop' || type === 'error') this.#streams.delete(session)
      else stream?.add(event)
      if (!stream || type !== 'message_stop') return []
      const whole = messageEvent(stream.finish())
      this.#assembled.set(session, whole.id)
      return [whole]
    } catch {
      // A getter threw. The stream is given up, so that the final Message is recorded if the host has it.
      this.#streams.delete(session)
      return []
    }
  }
}

/** An item of a prompt stream is the only message that may lack a session. @param {string} type @param {unknown} value */
function isAgentMessage(type, value) {
  if (textAt(value, 'session_id') !== undefined) return true
  return type === 'user' && textAt(valueAt(value, 'message'), 'role') === 'user'
}

/** @param {unknown} value */
function isAnswer(value) {
  return textAt(value, 'role') === 'assistant' && (isObjectAt(value, 'content') || isObjectAt(value, 'usage'))
}

/** @param {string} type @param {unknown} value */
function isStreamEvent(type, value) {
  switch (type) {
    case 'message_start':
      return isObjectAt(value, 'message')
    case 'content_block_start':
    case 'content_block_delta':
    case 'content_block_stop':
      return typeof valueAt(value, 'index') === 'number'
    case 'message_delta':
      return isObjectAt(value, 'delta')
    case 'message_stop':
      return valueAt(value, 'data') === undefined
    case 'error':
      return textAt(valueAt(value, 'error'), 'type') !== undefined && valueAt(value, 'message') === undefined
    default:
      return false
  }
}

/** @param {unknown} object @param {string} key */
function isObjectAt(object, key) {
  const value = valueAt(object, key)
  return typeof value === 'object' && value !== null
}

module.exports = { Translator }
