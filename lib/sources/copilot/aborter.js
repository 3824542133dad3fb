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

/** One call may be under way when a sub-agent is cancelled. */
const CALLS_AFTER_CANCEL = 1

/** Older runtimes know a task by an id that its events lack. @param {any} tasks @param {string} id */
async function cancelTask(tasks, id) {
  if ((await tasks.cancel({ id }))?.cancelled === true) return true
  /** @type {Array<{ id: string, toolCallId?: string }>} */
  const listed = (await tasks.list?.())?.tasks ?? []
  const task = listed.find(({ toolCallId }) => toolCallId === id)
  return task !== undefined && (await tasks.cancel({ id: task.id }))?.cancelled === true
}

/** What is known of a session's work since it was last idle. */
class Work {
  /** The sub-agents that have worked. @type {Set<string>} */
  subagents = new Set()
  /** Those that have been stopped, and `null` for the session itself. @type {Set<string | null>} */
  stopped = new Set()
  /** How many calls each sub-agent has paid for since it was to be cancelled. @type {Map<string, number>} */
  lateCalls = new Map()
}

class Aborter {
  #isAtRest
  #mayHaveSubagents
  /** Made only when it is needed, since a host can have thousands of idle sessions. @type {Work | undefined} */
  #current
  /** Settles once every abort so far has been answered. @type {Promise<unknown> | undefined} */
  #answered

  /** @param {boolean} isAtRest false if the session may be in mid-turn */
  constructor(isAtRest) {
    this.#isAtRest = isAtRest
    this.#mayHaveSubagents = !isAtRest
  }

  get #work() {
    return (this.#current ??= new Work())
  }

  /**
   * The engine lags behind the events, so this follows them as the host hears them.
   * @param {import('../../recorder.js').Signal} signal
   * @param {any} event
   */
  hear(signal, event) {
    if (signal !== null && event.agentId) this.#work.subagents.add(event.agentId)
    const late = event?.type === 'assistant.usage' ? this.#current?.lateCalls.get(event.agentId) : undefined
    if (late !== undefined) this.#work.lateCalls.set(event.agentId, late + 1)
    switch (signal) {
      case 'idle':
        if (event.agentId) break
        this.#isAtRest = true
        this.#mayHaveSubagents = false
        this.#current = undefined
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
   * @returns {Promise<boolean>} whether it is the first abort of this work
   */
  async abort(session) {
    if (this.#isAtRest) return false
    const isFirst = this.#noteStop(null)
    const calls = this.#mayHaveSubagents
      ? [endSubagents(session).then(() => this.#isAtRest || session.abort())]
      : [session.abort(), endSubagents(session)]
    if (!this.#answered) this.#holdPrompts(session)
    this.#answered = Promise.allSettled([this.#answered, ...calls]).then(() => {})
    await Promise.all(calls)
    return isFirst
  }

  /**
   * Ends one sub-agent, while its teammates go on.
   * @param {any} session the SDK's own
   * @param {string} wanted its id as the engine has it, which a pattern may have masked
   * @param {(id: string) => string | undefined} loggedId
   * @returns {Promise<boolean>} whether this is what has ended it
   */
  async cancel(session, wanted, loggedId) {
    if (typeof session.rpc?.tasks?.cancel !== 'function')
      throw new Error('its runtime is too old to cancel one')
    const id = [...this.#work.subagents].find((each) => loggedId(each) === wanted) ?? wanted
    const isCancelled = await cancelTask(session.rpc.tasks, id)
    const late = this.#work.lateCalls.get(id) ?? 0
    this.#work.lateCalls.set(id, late)
    if (late > CALLS_AFTER_CANCEL) throw new Error('its runtime lets it work on, so stop the whole session')
    return isCancelled && this.#noteStop(id)
  }

  /** @param {string | null} id */
  #noteStop(id) {
    const isFirst = !this.#work.stopped.has(id)
    this.#work.stopped.add(id)
    return isFirst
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
