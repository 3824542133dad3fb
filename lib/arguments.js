'use strict'

// Checks the arguments that are not passed to the binary. The errors are worded like the binary's own.

/** @param {unknown} value @returns {value is Record<string, any>} */
function isObject(value) {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** @param {unknown} options */
function checkOptions(options) {
  if (!isObject(options)) throw new TypeError('squad-observe: the options must be an object')
}

/**
 * An option that is left out always passes.
 * @param {string} name
 * @param {unknown} value
 * @param {string} expected
 * @param {(value: any) => boolean} isValid
 */
function checkOption(name, value, expected, isValid) {
  if (value === undefined || isValid(value)) return
  throw new TypeError(`squad-observe: bad option \`${name}\`: expected ${expected}`)
}

/** @param {unknown} signal */
function checkedSignal(signal) {
  checkOption('signal', signal, 'an AbortSignal', (value) => value instanceof AbortSignal)
  return /** @type {AbortSignal | undefined} */ (signal)
}

/** @param {unknown} log */
function pathOf(log) {
  if (log instanceof URL) return require('node:url').fileURLToPath(log)
  if (typeof log === 'string' && log !== '') return log
  throw new TypeError('squad-observe: expected the path of a log')
}

module.exports = { checkOption, checkOptions, checkedSignal, isObject, pathOf }
