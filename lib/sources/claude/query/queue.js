'use strict'

// The messages that have been read from the SDK and not yet by the caller. It has no limit, as the caller is owed
// every one of them, and the SDK would hold them in the same way.

class Queue {
  /** @type {unknown[]} */
  #items = []
  /** @type {{ error: unknown } | 'done' | undefined} */
  #end
  #wake = () => {}

  /** @param {unknown[]} items */
  push(...items) {
    if (this.#end) return
    this.#items.push(...items)
    this.#wake()
  }

  end() {
    this.#end ??= 'done'
    this.#wake()
  }

  /** @param {unknown} error thrown at the reader after the last item */
  fail(error) {
    this.#end ??= { error }
    this.#wake()
  }

  async *drain() {
    for (;;) {
      if (this.#items.length > 0) yield* this.#items.splice(0)
      else if (this.#end === 'done') return
      else if (this.#end) throw this.#end.error
      // oxlint-disable-next-line no-await-in-loop -- there is nothing to do until the next item comes
      else await new Promise((resolve) => (this.#wake = () => resolve(undefined)))
    }
  }
}

module.exports = { Queue }
