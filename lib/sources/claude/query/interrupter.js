'use strict'

// Stops a query for a budget.
//
// `interrupt()` is the only way that takes effect at once and still gives a result. After `close()` or an abort, the
// runtime works on for two seconds, so `close()` is kept for a runtime that doesn't answer.

const { clearTimeout, setTimeout } = require('node:timers')

const ANSWER_LIMIT_MS = 3000

class Interrupter {
  #query
  #onUnanswered
  /** Set while an interrupt awaits its answer. @type {NodeJS.Timeout | undefined} */
  #timer

  /** @param {any} query @param {() => void} onUnanswered */
  constructor(query, onUnanswered) {
    this.#query = query
    this.#onUnanswered = onUnanswered
  }

  /** It never rejects. @param {string[]} sparedTasks the background tasks that an interrupt would leave running */
  async interrupt(sparedTasks) {
    this.#timer ??= setTimeout(this.#onUnanswered, ANSWER_LIMIT_MS).unref()
    try {
      const stops = sparedTasks.map((id) => this.stopTask(id))
      await Promise.all([Promise.allSettled(stops), this.#query.interrupt()])
      this.cancel()
    } catch {
      // A query that is just ending refuses too, so the timer decides: the query's end cancels it.
    }
  }

  /** @param {string} id */
  async stopTask(id) {
    await this.#query.stopTask(id)
  }

  cancel() {
    clearTimeout(this.#timer)
    this.#timer = undefined
  }
}

module.exports = { Interrupter }
