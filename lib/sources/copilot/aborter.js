'use strict'

// Aborts a session at a moment when that can't lose a prompt.
//
// An abort that meets a prompt which the runtime has taken but not begun drops it, and no `session.idle` follows, so
// `sendAndWait()` would wait out its timeout. The runtime may also swap an abort with a prompt sent just after it.
// So no abort is sent to an idle session, and a prompt to such a session waits until earlier aborts have been answered.
//
// An abort that meets an idle agent whose sub-agent works on in the background loses the `session.idle` too. So
// sub-agents are ended first.

/** An abort alone can leave background sub-agents at work. @param {any} session */
async function endSubagents(session) {
  try {
    await session.rpc.cancelAllBackgroundAgents()
  } catch {
    // Older runtimes lack the call.
  }
}

class Aborter {
  #isAtRest
  #mayHaveSubagents
  /** Settles once every abort so far has been answered. @type {Promise<unknown> | undefined} */
  #answered

  /** @param {boolean} isAtRest false if the session may be in mid-turn */
  constructor(isAtRest) {
    this.#isAtRest = isAtRest
    this.#mayHaveSubagents = !isAtRest
  }

  /**
   * The engine lags behind the events, so this follows them as the host hears them.
   * @param {import('../../recorder.js').Signal} signal
   * @param {any} event
   */
  hear(signal, event) {
    switch (signal) {
      case 'idle':
        if (event.agentId) break
        this.#isAtRest = true
        this.#mayHaveSubagents = false
        break
      case 'subagent':
        this.#mayHaveSubagents = true
        break
      case 'work':
        this.#isAtRest = false
        if (event.agentId) this.#mayHaveSubagents = true
    }
  }

  /**
   * Does nothing to an idle session: the engine asks again when the session's next work begins.
   * @param {any} session the SDK's own
   */
  async abort(session) {
    if (this.#isAtRest) return
    const calls = this.#mayHaveSubagents
      ? [endSubagents(session).then(() => this.#isAtRest || session.abort())]
      : [session.abort(), endSubagents(session)]
    if (!this.#answered) this.#holdPrompts(session)
    this.#answered = Promise.allSettled([this.#answered, ...calls]).then(() => {})
    await Promise.all(calls)
  }

  /** `sendAndWait()` and Squad's wrapper both go through `send()`. @param {any} session */
  #holdPrompts(session) {
    const { send } = session
    if (typeof send !== 'function') return
    const value = async (/** @type {unknown[]} */ ...args) => {
      // A prompt in mid-turn is not held back. The abort's answer waits for hooks, and a hook may be waiting for
      // this very prompt.
      await (this.#isAtRest && this.#answered)
      return send.apply(session, args)
    }
    Reflect.defineProperty(session, 'send', { value, configurable: true, writable: true })
  }
}

module.exports = { Aborter }
