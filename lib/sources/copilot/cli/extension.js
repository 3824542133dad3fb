'use strict'

// Observes one session of the Copilot CLI, in a process that the CLI starts for it.
//
// Standard output is the connection to the CLI, so nothing here may print to it. Standard error goes to the CLI's logs.
// No hook is registered, since that would need the user's approval.

const { setTimeout: delay } = require('node:timers/promises')
const { describe } = require('../../../listeners.js')
const { hostJson } = require('../../../marshal.js')
const { loadBinding } = require('../../../native.js')
const { Observer } = require('../../../observer.js')
const { isLoss } = require('../../../warnings.js')
const { Timeline } = require('./timeline.js')

const DEFAULT_AGENT = 'copilot'
const UNSOUND =
  'squad-observe: the budget stays as it was, since the settings now have a mistake. ' +
  'To see which, run: squad-observe list --copilot'
const TABLE_COLUMNS = 74
const MAX_EARLY = 1000
/** The CLI kills this process a second after it has asked it to end. Its last event may follow that request. */
const LAST_EVENT_MS = 60
const LAST_MESSAGE_MS = 100

class Extension {
  #id
  /** Set if the session has a past. */
  #transcript
  #timeline = new Timeline()
  /** A session that gets no prompt needs none, and leaves no log. @type {InstanceType<typeof Observer> | undefined} */
  #observer
  /** What the observer is attached to. It holds that only weakly. @type {object | undefined} */
  #attached
  /** @type {any} */
  #session
  /** The custom agent that the user has chosen. */
  #agent = DEFAULT_AGENT
  /** @type {((event: unknown) => void) | undefined} */
  #deliver
  /** Events that came before the observer was attached. @type {any[]} */
  #early = []
  #isEnding = false
  #areSettingsSound = true

  /** @param {string} id @param {string | null} transcript */
  constructor(id, transcript) {
    this.#id = id
    this.#transcript = transcript
  }

  /** The session's first prompt waits for this. @param {(config: object) => Promise<any>} joinSession */
  async join(joinSession) {
    for (const signal of ['SIGTERM', 'SIGHUP', 'SIGINT']) process.on(signal, () => this.#end())
    const knownAs = this.#transcript === null ? undefined : await this.#catchUp(this.#transcript)
    const cost = {
      name: 'cost',
      description: 'Show what each member has cost',
      handler: () => this.#showCost(),
    }
    const session = await joinSession({
      commands: [cost],
      onEvent: (/** @type {any} */ event) => this.#hear(event),
    })
    this.#timeline.open(session)
    if (knownAs === undefined) await this.#readStart(session)
    this.#session = session
    if (knownAs !== undefined) this.#attach(knownAs)
    else if (this.#early.some(isPrompt)) this.#attach(this.#agent)
  }

  /**
   * This is done before the join, so that no call is both in the transcript and among the events.
   * @param {string} transcript
   * @returns {Promise<string | undefined>} the name that the batch has for the session, which a budget goes by
   */
  async #catchUp(transcript) {
    const observer = this.#open()
    Observer.engineOf(observer)?.catchUp(transcript)
    await observer.flush()
    return observer.snapshot().sessions.at(-1)?.agentName
  }

  /** A new session's first events were sent before the join. @param {any} session */
  async #readStart(session) {
    try {
      if (this.#transcript === null) {
        const missed = (await session.getEvents()).filter(
          (/** @type {any} */ event) => event.type === 'session.start',
        )
        this.#early.unshift(...missed)
      }
      this.#agent = (await session.rpc.agent.getCurrent()).agent?.name ?? DEFAULT_AGENT
    } catch (error) {
      console.error(error)
    }
  }

  /** @param {any} event */
  #hear(event) {
    // `/resume` has come back to a session that is still open, and its members may have worked on meanwhile.
    if (event.type === 'session.resume' && event.data?.sessionWasActive) return
    if (isPrompt(event) || event.type === 'assistant.usage') this.#rereadBudget()
    if (this.#attached) return this.#deliver?.(event)
    this.#early.push(event)
    if (event.type === 'subagent.selected') this.#agent = event.data.agentName
    else if (event.type === 'subagent.deselected') this.#agent = DEFAULT_AGENT
    if (this.#session && (isPrompt(event) || this.#early.length >= MAX_EARLY)) this.#attach(this.#agent)
  }

  /** Someone who has just been stopped raises the limit and tries again, without a restart. */
  #rereadBudget() {
    const isSound = (this.#observer && Observer.engineOf(this.#observer)?.rereadBudget(hostJson())) ?? true
    if (this.#areSettingsSound && !isSound) this.#timeline.warn(UNSOUND)
    this.#areSettingsSound = isSound
  }

  #open() {
    if (this.#observer) return this.#observer
    const warn = (/** @type {string} */ message) => this.#timeline.warn(message)
    try {
      this.#observer = new Observer({ strict: true }, { session: this.#id, onStop: warn })
    } catch (error) {
      warn(`squad-observe could not start, so no budget holds: ${describe(error)}`)
      this.#observer = new Observer({ enabled: false })
    }
    return this.#observer
      .on('budget', ({ level, message }) => level !== 'unknown' && warn(message))
      .on(
        'diagnostic',
        ({ cause, clearedAt, message }) => cause !== 'working' && clearedAt === null && warn(message),
      )
      .on(
        'warning',
        ({ code, message }) =>
          (isLoss(code) || code === 'budget_unmatched') && warn(`squad-observe: ${message}`),
      )
  }

  /** @param {string} agent */
  #attach(agent) {
    const session = this.#session
    this.#attached = {
      sessionId: this.#id,
      rpc: session.rpc,
      abort: () => session.abort(),
      on: (/** @type {(event: unknown) => void} */ deliver) => void (this.#deliver = deliver),
    }
    this.#open().attach(this.#attached, agent)
    for (const event of this.#early.splice(0)) this.#deliver?.(event)
  }

  async #showCost() {
    this.#rereadBudget()
    await this.#observer?.flush()
    const engine = this.#observer && Observer.engineOf(this.#observer)
    const without = this.#observer
      ? 'squad-observe is not observing this session.'
      : 'This session: no cost yet'
    this.#timeline.show(engine?.costTable(TABLE_COLUMNS, hostJson()) ?? `${without}\n`)
  }

  async #end() {
    if (this.#isEnding) return
    this.#isEnding = true
    if (this.#observer) {
      await delay(LAST_EVENT_MS)
      await this.#observer.close()
      await Promise.race([this.#timeline.sent, delay(LAST_MESSAGE_MS)])
    }
    process.exit()
  }
}

/** @param {any} event */
function isPrompt(event) {
  return event.type === 'user.message'
}

/** Throws if the binary can't load. */
function load() {
  const id = process.env.SESSION_ID
  if (!id) throw new Error('the CLI has not named the session in SESSION_ID')
  return new Extension(id, loadBinding().cliTranscript(id, hostJson()))
}

module.exports = { load }
