'use strict'

// `replay(path, options)`: the binary reads and keeps the pace, and this hands on what it sends.

const { hostJson, optionsJson, pathOf, publicError } = require('./marshal.js')
const { loadBinding } = require('./native.js')
const { itemGroups } = require('./work.js')

/**
 * @param {string | URL} log
 * @param {import('../index.js').ReplayOptions} [options]
 * @returns {AsyncGenerator<import('../index.js').LogRecord, void, void>}
 */
async function* replay(log, options = {}) {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw new TypeError('squad-observe: expected an object of options')
  }
  const { signal, onSnapshot, ...pace } = options
  if (signal !== undefined && !(signal instanceof AbortSignal)) {
    throw new TypeError('squad-observe: bad option `signal`: expected an AbortSignal')
  }
  if (onSnapshot !== undefined && typeof onSnapshot !== 'function') {
    throw new TypeError('squad-observe: bad option `onSnapshot`: expected a function')
  }
  const file = pathOf(log)
  const binding = loadBinding()
  /** @type {import('./work.js').Start} */
  const start = (bell) => binding.replay(file, optionsJson(pace), onSnapshot !== undefined, hostJson(), bell)
  for await (const items of withPublicErrors(start, signal)) {
    for (const [kind, text] of items) {
      signal?.throwIfAborted()
      if (kind === 'record') yield JSON.parse(text)
      else onSnapshot?.(JSON.parse(text))
    }
  }
}

/**
 * Apart from the loop above, so that what `onSnapshot` throws reaches the caller as it is.
 * @param {import('./work.js').Start} start
 * @param {AbortSignal} [signal]
 */
async function* withPublicErrors(start, signal) {
  try {
    yield* itemGroups(start, signal)
  } catch (error) {
    throw signal?.aborted ? signal.reason : publicError(error)
  }
}

module.exports = { replay }
