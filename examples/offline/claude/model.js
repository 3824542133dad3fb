'use strict'

// A scripted Messages API on a free loopback port. It keeps its own bill, so that what an observer counted can be
// checked against figures that never passed through an SDK.

const { once } = require('node:events')
const { createServer } = require('node:http')
const { text } = require('node:stream/consumers')
const { Player, chooseScript } = require('../script.js')
const { refuse, reply } = require('./reply.js')

/** @import { IncomingMessage, ServerResponse } from 'node:http' */
/** @import { AddressInfo } from 'node:net' */
/** @import { Script, Step, Usage } from '../script.js' */
/** @import { Call } from './reply.js' */

const MODEL = 'claude-sonnet-4-5'
/** That model's list prices, in billionths of a dollar for each token, so that sums are exact. */
const PRICE = { input: 3000, output: 15_000, cacheRead: 300, cacheWrite: 3750 }
const CHARS_PER_TOKEN = 4
/** The runtime asks for a compaction in an ordinary request, whose last turn has these words. */
const COMPACTION = /summary of the conversation/i

/** @param {Record<string, Script>} scripts By the name that `bill` takes. */
async function startModel(scripts) {
  const players = Object.fromEntries(
    Object.entries(scripts).map(([name, script]) => [name, new Player(script)]),
  )
  /** @type {(Call & { script: string })[]} */
  const billed = []
  let requests = 0

  /** @type {(request: IncomingMessage, response: ServerResponse, signal: AbortSignal) => Promise<void>} */
  async function answer(request, response, signal) {
    if (request.method !== 'POST' || request.url?.split('?')[0] !== '/v1/messages') {
      return refuse(response, { status: 404 }, 'Only POST /v1/messages is scripted.')
    }
    const body = await text(request)
    const { model, stream = false, messages: turns } = JSON.parse(body)
    const messages = turns.map(plainMessage)
    const script = chooseScript(scripts, messages)
    const player = players[script]
    const isCompaction = COMPACTION.test(messages.at(-1).text)
    const step = await (isCompaction ? player.compact(messages) : player.next(messages))

    const cached = billed.findLast((call) => call.script === script)?.usage.inputTokens ?? 0
    const call = { id: `msg_${port}_${++requests}`, model, stream, usage: charge(step, body, cached) }
    if (await reply(response, step, call, signal)) billed.push({ ...call, script })
  }

  const server = createServer((request, response) => {
    const hangUp = new AbortController()
    response.on('close', () => hangUp.abort())
    answer(request, response, hangUp.signal).catch((error) => {
      // Neither SDK retries a 400, so a faulty script fails its session with this message.
      if (response.headersSent || hangUp.signal.aborted) response.destroy()
      else refuse(response, { status: 400 }, `Scripted model: ${error.message}`)
    })
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const { port } = /** @type {AddressInfo} */ (server.address())

  return {
    baseUrl: `http://127.0.0.1:${port}`,
    /** How many requests it has begun to answer. */
    requests: () => requests,
    /**
     * The bill of the named scripts together, or of all when none is named. A failed, cut or abandoned call is free.
     * @param {string[]} names
     */
    bill(...names) {
      const unknown = names.find((name) => !Object.hasOwn(scripts, name))
      if (unknown !== undefined) throw new Error(`no script is named ${unknown}`)
      return addUp(billed.filter(({ script }) => names.length === 0 || names.includes(script)))
    },
    async close() {
      const closed = once(server.close(), 'close')
      server.closeAllConnections()
      await closed
    },
  }
}

/** @param {{ role: string, content: string | { text?: string }[] }} turn */
function plainMessage({ role, content }) {
  return { role, text: Array.isArray(content) ? content.map((block) => block.text).join('') : content }
}

/**
 * Estimates tokens from lengths. The previous request is read from the cache, and most of the rest is written to it.
 * @param {Step} step
 * @param {string} requestBody
 * @param {number} previousInputTokens
 * @returns {Usage}
 */
function charge(step, requestBody, previousInputTokens) {
  const given = step.usage || {}
  const inputTokens = given.inputTokens ?? Math.ceil(requestBody.length / CHARS_PER_TOKEN)
  const cacheable = inputTokens - (given.cacheWriteTokens ?? 0)
  const cacheReadTokens =
    given.cacheReadTokens ?? (previousInputTokens <= cacheable ? previousInputTokens : 0)
  return {
    inputTokens,
    outputTokens: Math.ceil(JSON.stringify([step.say, step.tools]).length / CHARS_PER_TOKEN),
    cacheReadTokens,
    cacheWriteTokens: Math.floor((inputTokens - cacheReadTokens) * 0.9),
    reasoningTokens: 0,
    ...given,
  }
}

/** @param {Call[]} calls */
function addUp(calls) {
  /** @param {keyof Usage} field */
  const sum = (field) => calls.reduce((total, { usage }) => total + usage[field], 0)
  const [inputTokens, outputTokens] = [sum('inputTokens'), sum('outputTokens')]
  const [cacheReadTokens, cacheWriteTokens] = [sum('cacheReadTokens'), sum('cacheWriteTokens')]
  const nanoUsd =
    (inputTokens - cacheReadTokens - cacheWriteTokens) * PRICE.input +
    outputTokens * PRICE.output +
    cacheReadTokens * PRICE.cacheRead +
    cacheWriteTokens * PRICE.cacheWrite
  const apiCalls = calls.length
  return { apiCalls, inputTokens, outputTokens, cacheReadTokens, cacheWriteTokens, usd: nanoUsd / 1e9 }
}

module.exports = { MODEL, startModel }
