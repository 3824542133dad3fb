'use strict'

// Runs the `squad-observe` command: the binary decides what to show, and this shows it.

const { hostJson } = require('./marshal.js')
const { loadBinding, programJson } = require('./native.js')
const { Terminal, hasColor, isInteractive } = require('./terminal.js')
const { itemGroups } = require('./work.js')

const { stderr, stdout } = process
const SIGNALS = /** @type {const} */ (['SIGINT', 'SIGTERM', 'SIGHUP'])
const CLEAR_LINE = '\r\x1b[K'

function terminalJson() {
  const { COLUMNS } = process.env
  return JSON.stringify({
    isInteractive: isInteractive(stdout),
    columns: stdout.columns || (/^[1-9]\d{0,3}$/.test(COLUMNS ?? '') ? Number(COLUMNS) : 120),
    rows: stdout.rows || 24,
    color: hasColor(stdout),
  })
}

/** Standard output and error, with a progress line that is erased before any other output. */
class Screen {
  #showsProgress = false
  #onError
  /** Paints the frames, from the first on. @type {InstanceType<typeof Terminal> | undefined} */
  #terminal

  /** @param {(error: NodeJS.ErrnoException) => void} onError Called when standard output fails. */
  constructor(onError) {
    this.#onError = onError
    stdout.on('error', onError)
    // A broken standard error must not stop the result from reaching standard output.
    stderr.on('error', () => {})
  }

  /** @param {import('./work.js').Item} item */
  async show([kind, text]) {
    if (kind === 'progress') return this.#progress(text)
    this.#clearProgress()
    if (kind === 'frame') return (this.#terminal ??= new Terminal(stdout)).paint(JSON.parse(text))
    const stream = kind === 'stderr' ? stderr : stdout
    // Waiting for the write is what lets a slow pipe hold the work back.
    const error = await new Promise((resolve) => stream.write(text, resolve))
    if (error && stream === stdout) this.#onError(error)
  }

  restore() {
    this.#clearProgress()
    this.#terminal?.close()
  }

  /** @param {string} text */
  #progress(text) {
    if (!isInteractive(stderr)) return
    stderr.write(CLEAR_LINE + text.slice(0, (stderr.columns || 80) - 1))
    this.#showsProgress = true
  }

  #clearProgress() {
    if (this.#showsProgress) stderr.write(CLEAR_LINE)
    this.#showsProgress = false
  }
}

/**
 * Joins consecutive output for one stream into one write, and keeps only the last of consecutive progress items.
 * @param {import('./work.js').Item[]} items
 */
function merged(items) {
  /** @type {import('./work.js').Item[]} */
  const runs = []
  for (const [kind, text] of items) {
    const last = runs.at(-1)
    if (last?.[0] !== kind || kind === 'frame') runs.push([kind, text])
    else last[1] = kind === 'stdout' || kind === 'stderr' ? last[1] + text : text
  }
  return runs
}

/**
 * Sets the exit code, or ends the process by the signal that it got.
 * @param {string[]} args
 */
async function main(args) {
  const stop = new AbortController()
  const screen = new Screen((error) => stop.abort(error))
  /** @type {((value?: unknown) => void) | undefined} Stops waiting for a write to a full pipe. */
  let skip
  stop.signal.addEventListener('abort', () => skip?.())
  for (const name of SIGNALS) process.once(name, () => stop.abort(name))

  /** @type {import('./work.js').Start} */
  const start = (bell) => {
    const work = loadBinding().command(args, hostJson(), programJson(), terminalJson(), bell)
    stdout.on('resize', () => work.tell(terminalJson()))
    return work
  }
  try {
    for await (const items of itemGroups(start, stop.signal)) {
      for (const item of merged(items)) {
        if (item[0] === 'exit') process.exitCode = Number(item[1])
        else if (!stop.signal.aborted) {
          await new Promise((resolve, reject) => screen.show(item).then((skip = resolve), reject))
        }
      }
    }
  } catch (/** @type {any} */ reason) {
    screen.restore()
    // Die by the signal, not with an exit code, so that a shell loop that runs the command stops too.
    if (SIGNALS.includes(reason)) process.kill(process.pid, reason)
    else if (!['EPIPE', 'ECONNRESET', 'EOF'].includes(reason.code)) {
      process.exitCode = 1
      const what = reason === stop.signal.reason ? "can't write to standard output: " : ''
      stderr.write(`squad-observe: ${what}${reason.message.replace(/^squad-observe:? /, '')}\n`)
    }
  }
  screen.restore()
}

module.exports = { main }
