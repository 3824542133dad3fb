'use strict'

// Options and the process's surroundings, as the JSON text that the binary takes.

/**
 * A value that JSON would drop or turn to null is kept in some form, so that the engine can refuse it by option name.
 * @param {object} options
 */
function optionsJson(options) {
  const { isRegExp } = require('node:util').types
  return JSON.stringify(options, (_key, value) => {
    if (typeof value === 'string') return value.toWellFormed()
    // JSON would make `{}` of these, and headers would be lost unnoticed.
    if (/^(Headers|Map)$/.test(value?.[Symbol.toStringTag])) return Object.fromEntries(value)
    if (isRegExp(value)) return pattern(value)
    if (typeof value === 'function' || typeof value === 'symbol') return [[typeof value]]
    const isOddNumber = typeof value === 'number' && !Number.isFinite(value)
    return isOddNumber || typeof value === 'bigint' ? String(value) : value
  })
}

/** @param {RegExp} regExp */
function pattern({ flags, source }) {
  const inline = flags.replace(/[^ims]/g, '')
  return inline ? `(?${inline})${source}` : source
}

function hostJson() {
  const env = Object.entries(process.env).filter(([, value]) => typeof value === 'string')
  return optionsJson({ cwd: workingDirectory(), env: Object.fromEntries(env) })
}

function workingDirectory() {
  try {
    return process.cwd()
  } catch {
    // It was deleted. An absolute path still works.
    return '.'
  }
}

/**
 * The binary's errors, with the package's name. Those that are the caller's fault are TypeErrors.
 * @param {any} error
 */
function publicError(error) {
  const isCallers = error.code === 'InvalidArg' || error instanceof TypeError
  return new (isCallers ? TypeError : Error)(`squad-observe: ${error.message}`)
}

module.exports = { hostJson, optionsJson, publicError }
