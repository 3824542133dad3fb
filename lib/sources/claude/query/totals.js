'use strict'

// Asks the runtime for its totals, which alone hold compactions and the output of sub-agents.

const { setImmediate: nextTurn } = require('node:timers/promises')

const METHOD = 'usage_EXPERIMENTAL_MAY_CHANGE_DO_NOT_RELY_ON_THIS_API_YET'

class Totals {
  #query
  #onAnswer
  /** @type {'idle' | 'asking' | 'asking_again'} */
  #state = 'idle'
  /** The answer that waits for earlier messages. @type {unknown} */
  #answer
  /** An answer belongs to the session that it was asked in. */
  #sessionNumber = 0

  /** @param {any} query @param {(answer: unknown) => void} onAnswer */
  constructor(query, onAnswer) {
    this.#query = query
    this.#onAnswer = onAnswer
  }

  /** It never rejects. While a request is in flight, it only notes that one more should follow. */
  async ask() {
    if (this.#state !== 'idle') return void (this.#state = 'asking_again')
    this.#state = 'asking'
    const sessionNumber = this.#sessionNumber
    try {
      const answer = await this.#query[METHOD]({ skipBehaviors: true })
      if (sessionNumber === this.#sessionNumber) this.#answer = answer
      // An answer overtakes the messages in the SDK's queue, which have all been read by the next turn of the loop.
      await nextTurn()
      this.#deliver()
    } catch {
      // The method is missing or the runtime has gone, and the next result has the totals anyway.
    }
    const again = /** @type {string} */ (this.#state) === 'asking_again'
    this.#state = 'idle'
    if (again) this.ask()
  }

  /** Hands over an answer that has come, and gives up on one that has not. */
  endSession() {
    this.#deliver()
    this.#sessionNumber++
    if (this.#state === 'asking_again') this.#state = 'asking'
  }

  #deliver() {
    if (this.#answer) this.#onAnswer(this.#answer)
    this.#answer = undefined
  }
}

module.exports = { Totals }
