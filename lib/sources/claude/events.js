'use strict'

// Names each of Claude's shapes as an event for the engine. The payload is always the SDK's own object.

/** @typedef {{ type: string, id?: string, data: unknown }} Event */

/** A message of the Agent SDK. @param {any} message @returns {Event} */
function agentEvent(message) {
  const type = textAt(message, 'type')
  let detail
  if (type === 'system') detail = textAt(message, 'subtype')
  else if (type === 'stream_event') detail = textAt(valueAt(message, 'event'), 'type')
  const name = detail ? `claude.${type}.${detail}` : `claude.${type}`
  return { type: name, id: textAt(message, 'uuid'), data: message }
}

/** A whole Message of the API. @param {unknown} message @returns {Event} */
function messageEvent(message) {
  return { type: 'claude.message', id: textAt(message, 'id'), data: message }
}

/** One event of an API stream. @param {unknown} event @returns {Event} */
function streamEvent(event) {
  return { type: `claude.${textAt(event, 'type')}`, data: event }
}

/** A user's turn, in the shape that the Agent SDK gives one. @param {unknown} turn @returns {Event} */
function turnEvent(turn) {
  return { type: 'claude.user', data: { message: turn } }
}

/** A getter that throws should cost its own field and not the whole message. @param {any} object @param {string} key */
function valueAt(object, key) {
  try {
    return object?.[key]
  } catch {
    return undefined
  }
}

/** @param {unknown} object @param {string} key @returns {string | undefined} */
function textAt(object, key) {
  const value = valueAt(object, key)
  return typeof value === 'string' ? value : undefined
}

module.exports = { agentEvent, messageEvent, streamEvent, textAt, turnEvent, valueAt }
