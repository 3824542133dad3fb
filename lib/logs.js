'use strict'

// The library's functions for stored logs. The binary works on a thread of its own, and these pass on its results.

const { checkOption, checkOptions, checkedSignal, pathOf } = require('./arguments.js')
const { hostJson, optionsJson, publicError } = require('./marshal.js')
const { loadBinding } = require('./native.js')
const { ProcessWarnings } = require('./warnings.js')
const { itemGroups } = require('./work.js')

/** @typedef {(binding: ReturnType<typeof loadBinding>, bell: () => void) => import('./binding.js').Work} Start */

const warnings = new ProcessWarnings()

/** @type {typeof import('../index.js').summarize} */
async function summarize(log) {
  const file = pathOf(log)
  return result((binding, bell) => binding.summarize(file, hostJson(), bell))
}

/** @type {typeof import('../index.js').cleanup} */
async function cleanup(options = {}) {
  checkOptions(options)
  const { signal, ...policy } = options
  return result(
    (binding, bell) => binding.cleanup(optionsJson(policy), hostJson(), bell),
    checkedSignal(signal),
  )
}

/** @type {typeof import('../index.js').report} */
async function report(options = {}) {
  checkOptions(options)
  const { signal, by, ...rest } = options
  const question = { ...rest, by: by === undefined ? undefined : [by].flat() }
  return result(
    (binding, bell) => binding.report(optionsJson(question), hostJson(), bell),
    checkedSignal(signal),
  )
}

/** @type {typeof import('../index.js').emissions} */
async function* emissions(log, options = {}) {
  checkOptions(options)
  const { signal: given, ...query } = options
  const [file, signal] = [pathOf(log), checkedSignal(given)]
  /** @type {Start} */
  const start = (binding, bell) => binding.emissions(file, optionsJson(query), hostJson(), bell)
  for await (const items of run(start, signal)) {
    for (const [, text] of items) {
      signal?.throwIfAborted()
      yield JSON.parse(text)
    }
  }
}

/** @type {typeof import('../index.js').replay} */
async function* replay(log, options = {}) {
  checkOptions(options)
  const { signal: given, onSnapshot, ...pace } = options
  checkOption('onSnapshot', onSnapshot, 'a function', (value) => typeof value === 'function')
  const [file, signal] = [pathOf(log), checkedSignal(given)]
  /** @type {Start} */
  const start = (binding, bell) =>
    binding.replay(file, optionsJson(pace), onSnapshot !== undefined, hostJson(), bell)
  for await (const items of run(start, signal)) {
    for (const [kind, text] of items) {
      signal?.throwIfAborted()
      if (kind === 'record') yield JSON.parse(text)
      else onSnapshot?.(JSON.parse(text))
    }
  }
}

/**
 * The work's items. Only its own errors are reworded: what the caller's loop throws passes as it is.
 * @param {Start} start
 * @param {AbortSignal} [signal]
 */
async function* run(start, signal) {
  const binding = loadBinding()
  try {
    // These functions have no `warning` listeners, and a bad config file may mean that its redaction patterns are lost.
    for (const message of binding.configProblems(hostJson())) warnings.give({ code: 'bad_config', message })
    yield* itemGroups((bell) => start(binding, bell), signal)
  } catch (error) {
    throw signal?.aborted ? signal.reason : publicError(error)
  }
}

/**
 * The work's last item, once it has ended.
 * @param {Start} start
 * @param {AbortSignal} [signal]
 */
async function result(start, signal) {
  let last = ''
  for await (const items of run(start, signal)) for (const [, text] of items) last = text
  return JSON.parse(last)
}

module.exports = { cleanup, emissions, replay, report, summarize }
