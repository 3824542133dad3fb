'use strict'

// Ends each open observer's batch when the process or worker ends. They share one `exit` listener,
// which exists only while there is one. A library installs no signal handlers.

/** Marks our listener, so that two copies of this package don't keep moving behind each other's. */
const OURS = Symbol.for('squad-observe.exit')

/** @type {Set<() => void>} */
const pending = new Set()

const runPending = Object.assign(() => pending.forEach((finish) => finish()), { [OURS]: true })

/**
 * The host's own `exit` listeners may still record, so ours moves behind each new one.
 * @param {string | symbol} name @param {Function} listener
 */
function stayLast(name, listener) {
  if (name !== 'exit' || OURS in listener) return
  queueMicrotask(() => {
    if (pending.size > 0) process.off('exit', runPending).on('exit', runPending)
  })
}

/**
 * @param {() => void} finish must not throw
 * @returns {() => void} cancels it
 */
function atExit(finish) {
  /** @type {NodeJS.EventEmitter} */
  const events = process
  if (pending.size === 0) events.on('exit', runPending).on('newListener', stayLast)
  pending.add(finish)
  return () => {
    if (pending.delete(finish) && pending.size === 0)
      events.off('exit', runPending).off('newListener', stayLast)
  }
}

module.exports = { atExit }
