'use strict'

// The library side of the commands.

const { hostJson, optionsJson, pathOf, publicError } = require('./marshal.js')
const { loadBinding } = require('./native.js')
const { result } = require('./work.js')

/**
 * @param {string | URL} log
 * @returns {Promise<import('../index.js').Summary>}
 */
async function summarize(log) {
  const file = pathOf(log)
  const binding = loadBinding()
  try {
    return await result((bell) => binding.summarize(file, hostJson(), bell))
  } catch (error) {
    throw publicError(error)
  }
}

/**
 * @param {import('../index.js').CleanupOptions} [options]
 * @returns {Promise<import('../index.js').CleanupReport>}
 */
async function cleanup(options = {}) {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw new TypeError('squad-observe: expected an object of options')
  }
  const { signal, ...rest } = options
  if (signal !== undefined && !(signal instanceof AbortSignal)) {
    throw new TypeError('squad-observe: bad option `signal`: expected an AbortSignal')
  }
  const binding = loadBinding()
  try {
    return await result((bell) => binding.cleanup(optionsJson(rest), hostJson(), bell), signal)
  } catch (error) {
    throw signal?.aborted ? signal.reason : publicError(error)
  }
}

module.exports = { cleanup, summarize }
