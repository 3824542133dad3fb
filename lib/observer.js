'use strict'

// The observer that users hold. Without a link to an engine it is disabled, and every call still works.

const { checkOption, checkOptions, isObject } = require('./arguments.js')
const { emptySnapshot, emptySummary } = require('./empty.js')
const { Listeners, describe } = require('./listeners.js')
const { Sessions } = require('./sources/copilot/sessions.js')
const { ProcessWarnings } = require('./warnings.js')

/** @typedef {import('../index.js').Summary} Summary */
/** @typedef {InstanceType<typeof import('./link.js').Link>} Link */

/**
 * What the Copilot CLI's extension gives its observer.
 * @typedef {{ session: string, onStop(message: string): void }} InsideCli
 */

const OFF = new Set(['0', 'false', 'off', 'no'])

class Observer {
  /** @type {Link | undefined} */
  #link
  /** Set while events are taken. @type {Link['recorder'] | undefined} */
  #recorder
  /** @type {Promise<Summary> | undefined} */
  #closed
  /** Set until the engine can judge a call at once, where a budget needs that. @type {Promise<void> | undefined} */
  #ready
  /** @type {InstanceType<typeof import('./display.js').Display> | undefined} */
  #display
  /** How many events came after `close()`. */
  #late = 0
  #processWarnings = new ProcessWarnings()
  /**
   * Those that came as the batch ended, perhaps too late for the table's last frame, and whether at the exit.
   * @type {Array<[import('./engine.js').Warning, boolean]>}
   */
  #lastWarnings = []
  #listeners = new Listeners((message) => this.#warn('listener_failed', message))
  #canAbort = false
  /** @type {InsideCli | undefined} */
  #cli
  /** @type {import('./sources/copilot/subscription.js').Sink & import('./sources/claude/index.js').Sink} */
  #sink = {
    canAbort: () => this.#canAbort,
    isOpen: () => this.#recorder !== undefined,
    ready: () => this.#ready,
    agentOf: async (session) => this.#link?.agentOf(session),
    loggedId: (session) => this.#link?.engine.loggedId(String(session)),
    warn: (code, message) => this.#warn(code, message),
    stopped: (message) => this.#cli?.onStop(message),
    record: (agent, session, event) => this.record(agent, session, event),
    signalOf: (type) => this.#recorder?.signalOf(type) ?? null,
    baseline: (agent, session, metrics) =>
      this.#link?.engine.baseline(String(agent), session, JSON.stringify(metrics)),
    workspace: (agent, session, metadata) =>
      this.#link?.engine.workspace(String(agent), session, JSON.stringify(metadata)),
    ended: (agent, session, reason) => this.#link?.engine.endSession(String(agent), session, reason),
  }
  #sessions = new Sessions(this.#sink)
  /** Loaded by the first `wrap()` that needs it. @type {InstanceType<typeof import('./sources/claude/index.js').Claude> | undefined} */
  #claude

  /** @param {import('../index.js').ObserverOptions} options @param {InsideCli} [cli] */
  constructor(options, cli) {
    this.#cli = cli
    checkOptions(options)
    const { enabled, strict, display, ...engineOptions } = options
    checkOwnOptions(options)
    if (!(enabled ?? !OFF.has(process.env.SQUAD_OBSERVE?.trim().toLowerCase() ?? ''))) return

    try {
      this.#start(engineOptions, display)
    } catch (error) {
      if (error instanceof TypeError) throw withOwnOptions(error)
      if (strict) throw error
      const message = `${describe(error)} Until then nothing is observed.`
      // Later, so that a listener added right after `createObserver` hears it.
      process.nextTick(() => {
        if (this.#listeners.has('warning')) this.#warn('engine_unavailable', message)
        else process.emitWarning(message, { code: 'SQUAD_OBSERVE_UNAVAILABLE' })
      })
    }
  }

  /** @param {object} options @param {import('../index.js').ObserverOptions['display']} display */
  #start(options, display) {
    // Required here, so that a disabled observer loads none of it.
    const binding = require('./native.js').loadBinding()
    const { Link } = require('./link.js')
    /** @type {import('./link.js').Callbacks} */
    const callbacks = {
      onNote: (name, /** @type {any} */ value) => {
        if (name === 'stop') this.#stop(value)
        else if (name === 'warning') this.#deliver(value)
        else this.#listeners.emit(name, value)
      },
      onExitWarning: (warning) => this.#deliver(warning, true),
      onSnapshot: () => {
        this.#display?.update()
        if (this.#listeners.has('snapshot')) this.#listeners.emit('snapshot', this.snapshot())
      },
      isWatching: () => this.#display !== undefined || this.#listeners.has('snapshot'),
      onEnd: () => this.#closeDisplay(),
    }
    this.#link = new Link(binding, options, callbacks, this.#cli?.session)
    this.#recorder = this.#link.recorder
    this.#canAbort = this.#link.engine.canAbort()
    if (this.#canAbort) this.#ready = this.#link.flush().then(() => (this.#ready = undefined))
    if (!display) return
    const { Display } = require('./display.js')
    this.#display = new Display(this.#link.engine, display)
  }

  /** For the package's own use. @param {Observer} observer */
  static engineOf(observer) {
    return observer.#link?.engine
  }

  get enabled() {
    return this.#link !== undefined
  }

  /** @param {any} subject @param {string} [agentName] */
  wrap(subject, agentName) {
    if (typeof subject?.createSession === 'function') return this.#sessions.wrap(subject)
    const isClient = typeof subject?.messages?.create === 'function'
    if (!isClient && !isPlainFunction(subject)) {
      throw new TypeError(
        "squad-observe: wrap() takes a Copilot client that has createSession(), the Claude Agent SDK's query " +
          'function, or an Anthropic client that has messages.create()',
      )
    }
    const { Claude } = require('./sources/claude/index.js')
    this.#claude ??= new Claude(this.#sink)
    return isClient ? this.#claude.wrapClient(subject, agentName) : this.#claude.wrapQuery(subject, agentName)
  }

  /** @param {object} session @param {string} [agentName] */
  attach(session, agentName) {
    return this.#sessions.attach(session, agentName)
  }

  /** @param {string} agentName @param {string | null | undefined} sessionId @param {unknown} event */
  record(agentName, sessionId, event) {
    if (this.#recorder !== undefined) this.#recorder.record(agentName, sessionId, event)
    else if (this.#link !== undefined) this.#tooLate()
  }

  /** @param {unknown} emission */
  publish(emission) {
    if (this.#recorder !== undefined) this.#recorder.publish(emission)
    else if (this.#link !== undefined) this.#tooLate()
  }

  /** @param {string} name @param {(value: any) => unknown} listener */
  on(name, listener) {
    this.#listeners.add(name, listener)
    return this
  }

  /** @param {string} name @param {(value: any) => unknown} listener */
  off(name, listener) {
    this.#listeners.remove(name, listener)
    return this
  }

  snapshot() {
    const snapshot = this.#link?.snapshot() ?? emptySnapshot()
    snapshot.health.refusedEvents += this.#late
    return snapshot
  }

  async flush() {
    await (this.#closed ?? this.#link?.flush())
  }

  /** @param {string} [id] */
  async startBatch(id) {
    if (id !== undefined && typeof id !== 'string')
      throw new TypeError('squad-observe: a batch id must be a string')
    if (!this.#link) return emptySummary()
    if (this.#closed) throw new Error('squad-observe: startBatch() was called after close()')
    const summary = await this.#link.startBatch(id)
    // Stops from the batch that has ended can arrive until its summary does.
    this.#claude?.renewBudgets()
    return summary
  }

  /** @returns {Promise<Summary>} */
  close() {
    this.#recorder = undefined
    return (this.#closed ??= this.#link?.close() ?? Promise.resolve(emptySummary()))
  }

  async [Symbol.asyncDispose]() {
    await this.close()
  }

  /** @param {import('./sources/copilot/sessions.js').Stop} stop */
  #stop(stop) {
    // Copilot's side warns of a session that neither side knows.
    if (!this.#claude?.stop(stop)) this.#sessions.stop(stop)
  }

  #tooLate() {
    if (this.#late++ > 0) return
    this.#warn('observer_closed', 'Something was recorded after close(), and is not in the log.')
  }

  /** @param {string} code @param {string} message */
  #warn(code, message) {
    // The engine redacts and logs it, and sends it back to the listeners.
    if (this.#recorder) this.#link?.engine.warn(code, message)
    else this.#deliver({ code, message })
  }

  /** @param {import('./engine.js').Warning} warning @param {boolean} [isExiting] */
  #deliver(warning, isExiting = false) {
    if (this.#listeners.has('warning')) return this.#listeners.emit('warning', warning)
    if (!this.#display || this.#display.hasFailed) return this.#processWarnings.give(warning, isExiting)
    if (this.#closed || isExiting) this.#lastWarnings.push([warning, isExiting])
  }

  #closeDisplay() {
    this.#display?.close()
    this.#display = undefined
    for (const [warning, isExiting] of this.#lastWarnings.splice(0)) {
      /** @type {import('../index.js').Snapshot} */
      const { warnings } = this.snapshot()
      if (!warnings.some(({ code }) => code === warning.code)) this.#processWarnings.give(warning, isExiting)
    }
  }
}

/** Those that the engine never sees. @param {any} options */
function checkOwnOptions({ enabled, strict, display }) {
  checkOption('enabled', enabled, 'a boolean', isBoolean)
  checkOption('strict', strict, 'a boolean', isBoolean)
  checkOption('display', display, 'a boolean or `{ stream }`', (value) =>
    isObject(value) ? Object.keys(value).every((key) => key === 'stream') : isBoolean(value),
  )
  checkOption(
    'display.stream',
    display?.stream,
    'a writable stream',
    (value) => typeof value?.write === 'function',
  )
}

/** The engine answers a misspelt option with the list of those that it knows. @param {TypeError} error */
function withOwnOptions(error) {
  const message = error.message.replace(
    'expected one of `dir`',
    'expected one of `enabled`, `strict`, `display`, `dir`',
  )
  return message === error.message ? error : new TypeError(message)
}

/** A client's class, given in place of an instance, is a function too. @param {unknown} value */
function isPlainFunction(value) {
  return typeof value === 'function' && !/^class\b/.test(Function.prototype.toString.call(value))
}

/** @param {unknown} value */
function isBoolean(value) {
  return typeof value === 'boolean'
}

module.exports = { Observer }
