'use strict'

// Work that the binary does on a thread of its own, as an async iterator.

/** How long aborted work gets to tidy up. It can be stuck in a read that nothing interrupts. */
const GRACE_MS = 1000
const FOREVER_MS = 2 ** 31 - 1

/** @typedef {[kind: string, text: string]} Item */
/** @typedef {(bell: () => void) => import('./binding.js').Work} Start */

/**
 * The work's items, in the groups in which they were ready. It starts with the first `next()`, runs only a little
 * ahead of the loop, and is cancelled when the loop is left. On abort the signal's reason is thrown.
 * @param {Start} start
 * @param {AbortSignal} [signal]
 * @returns {AsyncGenerator<Item[], void, void>}
 */
async function* itemGroups(start, signal) {
  signal?.throwIfAborted()
  /** @type {(() => void) | undefined} */
  let wake
  const work = start(() => wake?.())
  let deadline = Infinity
  const abort = () => {
    work.cancel()
    deadline = performance.now() + GRACE_MS
    wake?.()
  }
  signal?.addEventListener('abort', abort)
  try {
    while (performance.now() < deadline) {
      const items = work.pull()
      const [kind, text] = items.at(-1) ?? []
      const isOver = kind === 'end' || kind === 'error'
      if (isOver) items.pop()
      if (items.length > 0 && !signal?.aborted) yield items
      if (kind === 'error' && !signal?.aborted) throw new Error(text)
      if (isOver) break
      // Even when items keep coming, give the event loop a turn, so that timers and signals are handled.
      await (kind === undefined ? nextBell() : new Promise(setImmediate))
    }
    signal?.throwIfAborted()
  } finally {
    signal?.removeEventListener('abort', abort)
    work.cancel()
  }

  /** Waits until the work calls `bell`, or the deadline. The timer keeps the process alive, which `bell` doesn't. */
  function nextBell() {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, Math.max(0, Math.min(deadline - performance.now(), FOREVER_MS)))
      wake = () => resolve(clearTimeout(timer))
    })
  }
}

module.exports = { itemGroups }
