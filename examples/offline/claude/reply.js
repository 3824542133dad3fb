'use strict'

// Writes one step as an answer of the Messages API, streamed or plain. It ignores a step's `credits` and `quota`,
// which are Copilot's.

const { setTimeout: sleep } = require('node:timers/promises')

/** @import { ServerResponse } from 'node:http' */
/** @import { Step, Usage } from '../script.js' */

/** @typedef {{ id: string, model: string, stream: boolean, usage: Usage }} Call */

/** @type {Record<number, string>} */
const ERROR_TYPES = { 400: 'invalid_request_error', 429: 'rate_limit_error', 529: 'overloaded_error' }

/**
 * @param {ServerResponse} response
 * @param {Step} step
 * @param {Call} call
 * @param {AbortSignal} signal Ends a wait when the caller hangs up.
 * @returns {Promise<boolean>} Whether a whole answer went out, and so must be billed.
 */
async function reply(response, step, call, signal) {
  await sleep(step.waitMs ?? 0, undefined, { signal })
  if (step.fail) {
    refuse(response, step.fail, `The script fails this call with status ${step.fail.status}.`)
    return false
  }
  const message = messageOf(step, call)
  const contentType = call.stream ? 'text/event-stream' : 'application/json'
  response.writeHead(200, { 'content-type': contentType, 'request-id': call.id.replace('msg', 'req') })
  if (call.stream) await stream(response, step, message, signal)
  else response.write(JSON.stringify(message).slice(0, step.cut ? -1 : undefined))
  // Ending the socket delivers what was written, but not the end of the HTTP body.
  if (step.cut) response.socket?.end()
  else response.end()
  return !step.cut
}

/** @param {Step} step @param {Call} call */
function messageOf({ say, tools = [] }, { id, model, usage }) {
  /** @type {Record<string, any>[]} */
  const content = tools.map(({ name, args }, index) => ({
    type: 'tool_use',
    id: `${id.replace('msg', 'toolu')}_${index}`,
    name,
    input: args,
  }))
  if (say) content.unshift({ type: 'text', text: say })
  return {
    id,
    type: 'message',
    role: 'assistant',
    model,
    content,
    stop_reason: tools.length > 0 ? 'tool_use' : 'end_turn',
    stop_sequence: null,
    usage: {
      input_tokens: usage.inputTokens - usage.cacheReadTokens - usage.cacheWriteTokens,
      cache_creation_input_tokens: usage.cacheWriteTokens,
      cache_read_input_tokens: usage.cacheReadTokens,
      cache_creation: { ephemeral_5m_input_tokens: usage.cacheWriteTokens, ephemeral_1h_input_tokens: 0 },
      output_tokens: usage.outputTokens,
    },
  }
}

/**
 * @param {ServerResponse} response
 * @param {Step} step
 * @param {ReturnType<typeof messageOf>} message
 * @param {AbortSignal} signal
 */
async function stream(response, step, message, signal) {
  /** @type {(type: string, fields?: object) => void} */
  const send = (type, fields) =>
    response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`)
  const { content, usage, stop_reason } = message

  // The first event has only a placeholder for the output, as on the real service.
  const opening = { ...message, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } }
  send('message_start', { message: opening })
  for (const [index, block] of content.entries()) {
    const isText = block.type === 'text'
    const pieces = (isText ? block.text : JSON.stringify(block.input)).split(/(?<= )/)
    send('content_block_start', {
      index,
      content_block: { ...block, ...(isText ? { text: '' } : { input: {} }) },
    })
    for (const piece of pieces) {
      const delta = isText
        ? { type: 'text_delta', text: piece }
        : { type: 'input_json_delta', partial_json: piece }
      send('content_block_delta', { index, delta })
      // oxlint-disable-next-line no-await-in-loop -- the pauses between words are the point
      if (isText && step.streamMs) await sleep(step.streamMs / pieces.length, undefined, { signal })
    }
    if (step.cut) return
    send('content_block_stop', { index })
  }
  if (step.cut) return
  send('message_delta', {
    delta: { stop_reason, stop_sequence: null },
    usage: { output_tokens: usage.output_tokens },
  })
  send('message_stop')
}

/**
 * @param {ServerResponse} response
 * @param {NonNullable<Step['fail']>} failure
 * @param {string} message
 */
function refuse(response, { status, retryAfterSeconds }, message) {
  if (retryAfterSeconds !== undefined) response.setHeader('retry-after', retryAfterSeconds)
  response.writeHead(status, { 'content-type': 'application/json' })
  response.end(
    JSON.stringify({ type: 'error', error: { type: ERROR_TYPES[status] ?? 'api_error', message } }),
  )
}

module.exports = { refuse, reply }
