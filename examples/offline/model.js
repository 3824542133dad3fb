'use strict'

// A scripted model on a free loopback port. It keeps its own bill, so that what an observer
// counted can be checked against figures that never passed through the SDK.

const { once } = require('node:events')
const { createServer } = require('node:http')
const { text } = require('node:stream/consumers')
const { refuse, reply } = require('./reply.js')
const { Player, chooseScript } = require('./script.js')

/** @import { IncomingMessage, ServerResponse } from 'node:http' */
/** @import { AddressInfo } from 'node:net' */
/** @import { Call } from './reply.js' */
/** @import { Script, Step, Usage } from './script.js' */

/**
 * Whole answers only, compaction included: a failed, cut or abandoned call is free.
 * @typedef {Usage & { apiCalls: number, callsWithoutUsage: number, nanoCredits: number }} Bill
 */

const CHARS_PER_TOKEN = 4
const NANO = 1e9
const TOKEN_FIELDS = /** @type {const} */ ([
  'inputTokens',
  'outputTokens',
  'cacheReadTokens',
  'cacheWriteTokens',
  'reasoningTokens',
])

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
    if (request.method !== 'POST' || request.url !== '/v1/chat/completions') {
      return refuse(response, { status: 404 }, 'Only POST /v1/chat/completions is scripted.')
    }
    const body = await text(request)
    const { model, messages: wireMessages, tools = [] } = JSON.parse(body)
    const messages = wireMessages.map(plainMessage)
    const script = chooseScript(scripts, messages)
    const compacting = request.headers['x-interaction-type'] === 'conversation-compaction'
    const player = players[script]
    const step = await (compacting ? player.compact(messages) : player.next(messages))
    const offered = tools.map((/** @type {any} */ offer) => (offer.function ?? offer.custom).name)
    const lacking = step.tools?.find(({ name }) => !offered.includes(name))
    if (lacking) throw new Error(`the runtime has no tool named ${lacking.name}`)

    const cached = billed.findLast((call) => call.script === script)?.usage?.inputTokens ?? 0
    const call = { id: `call-${++requests}`, model, ...charge(step, body, cached) }
    if (await reply(response, step, call, signal)) billed.push({ ...call, script })
  }

  const server = createServer((request, response) => {
    const hangUp = new AbortController()
    response.on('close', () => hangUp.abort())
    answer(request, response, hangUp.signal).catch((error) => {
      // The runtime doesn't retry a 400, so a faulty script fails its session with this message.
      if (response.headersSent || hangUp.signal.aborted) response.destroy()
      else refuse(response, { status: 400 }, `Scripted model: ${error.message}`)
    })
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const { port } = /** @type {AddressInfo} */ (server.address())

  return {
    baseUrl: `http://127.0.0.1:${port}/v1`,
    /** How many requests it has begun to answer. */
    requests: () => requests,
    /**
     * The bill of the named scripts together, or of all when none is named.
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

/** @param {{ role: string, content?: string | { text?: string }[] | null }} message */
function plainMessage({ role, content }) {
  const parts = Array.isArray(content) ? content.map((part) => part.text) : [content]
  return { role, text: parts.join('') }
}

/**
 * Estimates tokens from lengths, with the previous request as the cached prefix.
 * @param {Step} step
 * @param {string} requestBody
 * @param {number} previousInputTokens
 * @returns {Pick<Call, 'usage' | 'nanoCredits'>}
 */
function charge(step, requestBody, previousInputTokens) {
  if (step.usage === false) return {}
  const inputTokens = step.usage?.inputTokens ?? Math.ceil(requestBody.length / CHARS_PER_TOKEN)
  const cacheable = inputTokens - (step.usage?.cacheWriteTokens ?? 0)
  const visibleTokens = Math.ceil(JSON.stringify([step.say, step.tools]).length / CHARS_PER_TOKEN)
  const usage = {
    inputTokens,
    outputTokens: visibleTokens + (step.usage?.reasoningTokens ?? 0),
    cacheReadTokens: previousInputTokens <= cacheable ? previousInputTokens : 0,
    cacheWriteTokens: 0,
    reasoningTokens: 0,
    ...step.usage,
  }
  const credits = typeof step.credits === 'function' ? step.credits(usage) : step.credits
  return { usage, nanoCredits: credits === undefined ? undefined : Math.round(credits * NANO) }
}

/**
 * @param {Call[]} calls
 * @returns {Bill}
 */
function addUp(calls) {
  /** @param {(call: Call) => number | undefined} amount */
  const sum = (amount) => calls.reduce((total, call) => total + (amount(call) ?? 0), 0)
  const tokens = TOKEN_FIELDS.map((field) => [field, sum((call) => call.usage?.[field])])
  return {
    apiCalls: calls.length,
    callsWithoutUsage: calls.filter((call) => !call.usage).length,
    ...Object.fromEntries(tokens),
    nanoCredits: sum((call) => call.nanoCredits),
  }
}

module.exports = { startModel }
