'use strict'

// Prints the warnings that must reach someone, when no listener and no table would show them.

/** @typedef {import('./engine.js').Warning} Warning */

/** These mean lost privacy, a lost limit or lost data. So does every code that begins with `log_`. */
const LOSSES = new Set([
  'bad_config',
  'batch_unavailable',
  'budget_unenforced',
  'budget_unmeasured',
  'engine_panic',
  'engine_stalled',
  'export_failed',
  'invalid_emission',
  'observer_closed',
  'record_unreadable',
  'usage_not_understood',
  'session_not_understood',
])

/** @param {string} code */
function isLoss(code) {
  return LOSSES.has(code) || code.startsWith('log_')
}

class ProcessWarnings {
  /** @type {Set<string>} */
  #given = new Set()

  /**
   * Emits a process warning, once for each code. Does nothing unless the code means a loss.
   * @param {Warning} warning
   * @param {boolean} [isExiting]
   */
  give({ code, message }, isExiting = false) {
    // All mistakes in the settings share one code, so they are told apart by their messages.
    const subject = code === 'bad_config' ? message : code
    if (!isLoss(code) || this.#given.has(subject)) return
    this.#given.add(subject)
    const warning = Object.assign(new Error(message), {
      name: 'Warning',
      code: `SQUAD_OBSERVE_${code.toUpperCase()}`,
    })
    if (!isExiting) return process.emitWarning(warning)
    try {
      // `emitWarning` waits for the next tick, and an exiting process has none.
      process.emit('warning', warning)
    } catch {
      // A `warning` listener that throws must not change the host's exit code.
    }
  }
}

module.exports = { ProcessWarnings, isLoss }
