'use strict'

// Wraps the Agent SDK's `query()`. It asks the SDK for more than the caller did, and hands on only what the caller
// would have seen.

const { overlay } = require('../overlay.js')
const { watchPermissions } = require('./permissions.js')
const { Queue } = require('./queue.js')
const { Run } = require('./run.js')

/** @typedef {InstanceType<typeof import('../index.js').Claude>} Claude */
/** @typedef {InstanceType<typeof Run>} Observed */

/** @param {Claude} claude @param {(params: any, ...rest: unknown[]) => any} query @param {string} defaultAgent */
function wrapQuery(claude, query, defaultAgent) {
  return (/** @type {any} */ params, /** @type {unknown[]} */ ...rest) => {
    const { agentName, ...options } = params?.options ?? {}
    if (!claude.sink.isOpen() || !isPrompt(params?.prompt)) {
      return query(params?.options ? { ...params, options } : params, ...rest)
    }
    const run = new Run(claude, agentName ?? defaultAgent, options)
    const prompt = observedPrompt(run, params.prompt, claude.sink.ready())
    let inner
    try {
      inner = query({ ...params, prompt, options: widened(run, options, claude.sink.canAbort()) }, ...rest)
    } catch (error) {
      run.threw(error)
      throw error
    }
    if (typeof inner?.[Symbol.asyncIterator] !== 'function') return inner
    run.start(inner)
    return observedQuery(run, inner)
  }
}

/** @param {any} prompt */
function isPrompt(prompt) {
  return typeof prompt === 'string' || Boolean(prompt?.[Symbol.asyncIterator] ?? prompt?.[Symbol.iterator])
}

/** @param {Observed} run @param {any} given @param {boolean} canAbort */
function widened(run, given, canAbort) {
  const options = { ...given, includePartialMessages: true, forwardSubagentText: true }
  if (typeof given.canUseTool === 'function') options.canUseTool = watchPermissions(run, given.canUseTool)
  // The SDK closes the runtime's input at the first result, after which background sub-agents can't be interrupted.
  // If any hook event is named, it waits until the runtime is idle instead. An empty list runs nothing.
  if (canAbort) options.hooks = { SessionEnd: [], ...given.hooks }
  return options
}

/**
 * @param {Observed} run
 * @param {string | AsyncIterable<unknown>} prompt
 * @param {Promise<unknown> | undefined} ready
 */
function observedPrompt(run, prompt, ready) {
  if (typeof prompt !== 'string') return observedStream(run, prompt, ready)
  run.prompted({ role: 'user', content: prompt })
  return ready ? delayed(prompt, ready) : prompt
}

/** The SDK sends a string at once, so only a stream can wait. @param {string} text @param {Promise<unknown>} ready */
async function* delayed(text, ready) {
  await ready
  const message = { role: 'user', content: [{ type: 'text', text }] }
  yield { type: 'user', session_id: '', message, parent_tool_use_id: null }
}

/** @param {Observed} run @param {AsyncIterable<any>} items @param {Promise<unknown>} [ready] */
async function* observedStream(run, items, ready) {
  await ready
  for await (const item of items) {
    if (item?.type === 'user') run.prompted(item.message)
    yield item
  }
}

/** @param {Observed} run @param {any} inner */
function observedQuery(run, inner) {
  const queue = new Queue()
  let isReading = true

  // Reading ahead keeps times and budgets independent of how fast the caller reads.
  async function read() {
    try {
      for await (const message of inner) queue.push(...run.hear(message))
      run.finished()
      queue.end()
    } catch (error) {
      run.threw(error)
      queue.fail(error)
    }
    isReading = false
  }

  async function leave() {
    if (!isReading) return
    run.left()
    queue.end()
    const returned = inner.return?.()
    // A plain generator answers only after the read that we have pending, which may be never.
    if (typeof inner.close === 'function') await returned
    else Promise.resolve(returned).catch(() => {})
  }

  async function* handOn() {
    try {
      yield* queue.drain()
    } finally {
      await leave()
    }
  }

  read()
  const messages = handOn()
  return overlay(inner, {
    [Symbol.asyncIterator]: () => messages,
    next: () => messages.next(),
    return: (/** @type {any} */ value) => leave().then(() => messages.return(value)),
    throw: (/** @type {unknown} */ error) => leave().then(() => messages.throw(error)),
    close: () => (run.left(), inner.close()),
    [Symbol.asyncDispose]: () => (run.left(), inner[Symbol.asyncDispose]()),
    streamInput: (/** @type {AsyncIterable<unknown>} */ items) =>
      inner.streamInput(observedStream(run, items)),
  })
}

module.exports = { wrapQuery }
