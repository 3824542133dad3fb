'use strict'

// Writes one step as a streamed OpenAI chat completion, with Copilot's billing fields.

const { setTimeout: sleep } = require('node:timers/promises')

/** @import { ServerResponse } from 'node:http' */
/** @import { Step, Usage } from './script.js' */

/**
 * @typedef {object} Call
 * @property {string} id
 * @property {string} model
 * @property {Usage} [usage] Absent when the step withholds it.
 * @property {number} [nanoCredits] Absent when the step bills none.
 */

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

  const { id, model } = call
  const head = {
    id,
    model,
    object: 'chat.completion.chunk',
    created: Math.floor(Date.now() / 1000),
  }
  /** @param {object} chunk */
  const send = (chunk) => response.write(`data: ${JSON.stringify({ ...head, ...chunk })}\n\n`)
  /** @type {(delta: object, finishReason?: string) => void} */
  const sendDelta = (delta, finishReason) =>
    send({ choices: [{ index: 0, delta, finish_reason: finishReason ?? null }] })

  response.writeHead(200, { 'content-type': 'text/event-stream', ...quotaHeader(step) })
  sendDelta({ role: 'assistant' })
  const words = step.say?.split(/(?<= )/) ?? []
  for (const content of words) {
    sendDelta({ content })
    // oxlint-disable-next-line no-await-in-loop -- the pauses between words are the point
    if (step.streamMs) await sleep(step.streamMs / words.length, undefined, { signal })
  }
  if (step.cut) {
    // Ending the socket delivers the words but not the end of the HTTP body.
    response.socket?.end()
    return false
  }

  const toolCalls = (step.tools ?? []).map(({ name, args }, index) => ({
    index,
    id: `${id}-tool-${index}`,
    type: 'function',
    function: { name, arguments: JSON.stringify(args) },
  }))
  if (toolCalls.length > 0) sendDelta({ tool_calls: toolCalls })
  sendDelta({}, toolCalls.length > 0 ? 'tool_calls' : 'stop')
  if (call.usage) send(usageChunk(call.usage, call.nanoCredits))
  response.end('data: [DONE]\n\n')
  return true
}

/**
 * @param {ServerResponse} response
 * @param {NonNullable<Step['fail']>} failure
 * @param {string} message
 */
function refuse(response, { status, retryAfterSeconds }, message) {
  if (retryAfterSeconds !== undefined) response.setHeader('retry-after', retryAfterSeconds)
  response.writeHead(status, { 'content-type': 'application/json' })
  response.end(JSON.stringify({ error: { message } }))
}

/** @param {Step} step */
function quotaHeader({ quota }) {
  if (!quota) return {}
  const { entitlement, remainingPercent, resetDate } = quota
  const value = `ent=${entitlement}&ov=0.0&ovPerm=false&rem=${remainingPercent}&rst=${resetDate}`
  return { 'x-quota-snapshot-premium_interactions': value }
}

/**
 * @param {Usage} usage
 * @param {number} [nanoCredits]
 */
function usageChunk(usage, nanoCredits) {
  return {
    choices: [],
    usage: {
      prompt_tokens: usage.inputTokens,
      completion_tokens: usage.outputTokens,
      total_tokens: usage.inputTokens + usage.outputTokens,
      prompt_tokens_details: {
        cached_tokens: usage.cacheReadTokens,
        cache_write_tokens: usage.cacheWriteTokens,
      },
      completion_tokens_details: { reasoning_tokens: usage.reasoningTokens },
    },
    copilot_usage: nanoCredits === undefined ? undefined : { total_nano_aiu: nanoCredits, token_details: [] },
  }
}

module.exports = { refuse, reply }
