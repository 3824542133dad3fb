'use strict'

// Follows what `create()` returns, and leaves the caller the SDK's own promise and stream.
//
// The SDK's promise reads the body only when it is awaited, so awaiting it here would take the body from a caller of
// `asResponse()`. We join its inner steps instead. Each step throws on what it catches, so a rejection is unhandled
// exactly when it would have been.

const { tapped } = require('./raw-stream.js')

/** @typedef {InstanceType<typeof import('./call.js').Call>} Call */

/** @param {Call} call @param {any} promise @param {boolean} isStream */
function observeResponse(call, promise, isStream) {
  let isTapped = false
  const onData = (/** @type {unknown} */ data) => {
    if (!isStream) call.answered(data)
    else if (!isTapped) observeStream(call, data)
    return data
  }
  const onError = (/** @type {unknown} */ error) => {
    throw call.failed(error)
  }
  const { responsePromise, parseResponse, parse, asResponse } = promise ?? {}
  if (!responsePromise || ![parseResponse, parse, asResponse].every((step) => typeof step === 'function')) {
    // It is not the SDK's own promise, as when another wrapper lies between us.
    return Promise.resolve(promise).then(onData, onError)
  }

  /** @type {Promise<unknown> | undefined} */
  let parsed
  let wantsResponse = false
  promise.responsePromise = responsePromise.then((/** @type {any} */ props) => {
    if (parsed) return props
    try {
      if (!isStream) readCopy(call, props.response, () => parsed !== undefined)
      else if (wantsResponse) {
        props.response = tapped(call, props.response)
        isTapped = true
      }
    } catch {
      // A custom `fetch` gave a response that can't be copied, so the call is seen only if it is awaited.
    }
    return props
  }, onError)
  promise.parseResponse = async (/** @type {unknown[]} */ ...args) =>
    onData(await parseResponse.apply(promise, args))
  // The SDK may try again after `parseResponse` fails, so only a failure of `parse` is final.
  replace(promise, 'parse', () => (parsed ??= parse.call(promise).catch(onError)))
  replace(promise, 'asResponse', () => {
    wantsResponse = true
    return asResponse.call(promise)
  })
  return promise
}

/**
 * A call is paid for whether or not its caller ever reads it.
 * @param {Call} call
 * @param {Response} response
 * @param {() => boolean} isAwaited if so, the SDK may still send the request again
 */
function readCopy(call, response, isAwaited) {
  response
    .clone()
    .json()
    .then(
      (message) => call.answered(message),
      (error) => isAwaited() || call.failed(error),
    )
}

/** @param {Call} call @param {any} stream */
function observeStream(call, stream) {
  // All the ways to read the SDK's stream, `tee()` among them, go through its `iterator`.
  const key = typeof stream?.iterator === 'function' ? 'iterator' : Symbol.asyncIterator
  const iterate = stream?.[key]
  if (typeof iterate !== 'function') return
  const signal = stream.controller?.signal
  const abandoned = () => call.streamEnded(true)
  signal?.addEventListener('abort', abandoned)
  let isRead = false

  async function* events() {
    const source = { [Symbol.asyncIterator]: () => iterate.call(stream) }
    // The SDK refuses a second reader, which is no failure of the call.
    if (isRead) return yield* source
    isRead = true
    // From here on the SDK also aborts its controller when the stream breaks.
    signal?.removeEventListener('abort', abandoned)
    let wasLeft = true
    try {
      for await (const event of source) {
        call.hear(event)
        yield event
      }
      wasLeft = signal?.aborted === true
    } catch (error) {
      throw call.failed(error)
    } finally {
      call.streamEnded(wasLeft)
    }
    // The SDK ends an aborted stream in silence, and half an answer would pass for a whole one.
    if (call.budgetError) throw call.budgetError
  }
  replace(stream, key, events)
}

/** @param {object} object @param {string | symbol} key @param {Function} value */
function replace(object, key, value) {
  Reflect.defineProperty(object, key, { value, configurable: true, writable: true })
}

module.exports = { observeResponse }
