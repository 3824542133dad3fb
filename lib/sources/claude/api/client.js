'use strict'

// Wraps a client of the Anthropic API. The SDK's helpers all end in `create()`, so only that is observed, and the
// helpers are made to find the observed one.

const { overlay } = require('../overlay.js')
const { Call } = require('./call.js')
const { observeResponse } = require('./response.js')

/** @typedef {InstanceType<typeof import('../index.js').Claude>} Claude */

const HELPERS = ['stream', 'parse', 'thread', 'toolRunner', '_toolRunnerThread']

/**
 * @param {Claude} claude
 * @param {any} client
 * @param {string} agent
 * @returns {object}
 */
function wrapClient(claude, client, agent) {
  /** @type {Record<string, unknown>} */
  const members = {
    withOptions: (/** @type {unknown[]} */ ...args) => wrapClient(claude, client.withOptions(...args), agent),
  }
  const wrapped = overlay(client, members)

  /** @param {any} messages */
  function wrapMessages(messages) {
    /** @type {Record<string, unknown>} */
    const methods = {
      // A thread or a tool runner reaches `create()` through the client.
      _client: wrapped,
      create: (/** @type {unknown} */ params, /** @type {unknown} */ options) =>
        create(claude, agent, messages, params, options),
    }
    const observed = overlay(messages, methods)
    for (const name of HELPERS) {
      methods[name] = (/** @type {unknown[]} */ ...args) => messages[name].apply(observed, args)
    }
    return observed
  }

  members.messages = wrapMessages(client.messages)
  if (client.beta?.messages)
    members.beta = overlay(client.beta, { messages: wrapMessages(client.beta.messages) })
  return wrapped
}

/** @param {Claude} claude @param {string} agent @param {any} messages @param {any} params @param {any} options */
function create(claude, agent, messages, params, options) {
  const call = begin(claude, agent, params, options)
  if (!call) return messages.create(params, options)
  let promise
  try {
    promise = messages.create(params, call.signal ? { ...options, signal: call.signal } : options)
  } catch (error) {
    throw call.failed(error)
  }
  return observeResponse(call, promise, Boolean(params.stream))
}

/** @param {Claude} claude @param {string} agent @param {any} params @param {any} options */
function begin(claude, agent, params, options) {
  try {
    return claude.sink.isOpen() ? new Call(claude, agent, params, options?.signal) : undefined
  } catch {
    // A request that we can't read is left for the SDK to refuse in its own words.
    return undefined
  }
}

module.exports = { wrapClient }
