'use strict'

// The library side of the commands.

const { hostJson, pathOf, publicError } = require('./marshal.js')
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

module.exports = { summarize }
