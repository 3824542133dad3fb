'use strict'

// A build's emissions, from its log.

const { hostJson, optionsJson, pathOf, publicError } = require('./marshal.js')
const { loadBinding } = require('./native.js')
const { values } = require('./work.js')

/**
 * @param {string | URL} log
 * @param {import('../index.js').EmissionsOptions} [options]
 * @returns {AsyncGenerator<import('../index.js').Emission, void, void>}
 */
async function* emissions(log, { signal, ...query } = {}) {
  const file = pathOf(log)
  if (signal !== undefined && !(signal instanceof AbortSignal)) {
    throw new TypeError('squad-observe: bad option `signal`: expected an AbortSignal')
  }
  const binding = loadBinding()
  try {
    yield* values((bell) => binding.emissions(file, optionsJson(query), hostJson(), bell), signal)
  } catch (error) {
    throw signal?.aborted ? error : publicError(error)
  }
}

module.exports = { emissions }
