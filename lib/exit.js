'use strict'

// Ends each open observer's batch when the process or worker ends. They share one `exit` listener,
// which exists only while there is one. A library installs no signal handlers.

/** @type {Set<() => void>} */
const pending = new Set()

function runPending() {
  for (const finish of pending) finish()
}

/**
 * @param {() => void} finish must not throw
 * @returns {() => void} cancels it
 */
function atExit(finish) {
  if (pending.size === 0) process.on('exit', runPending)
  pending.add(finish)
  return () => {
    if (pending.delete(finish) && pending.size === 0) process.off('exit', runPending)
  }
}

module.exports = { atExit }
