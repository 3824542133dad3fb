'use strict'

// Runs the `squad-observe` command: the binary decides what to show, and this shows it.

const { isatty } = require('node:tty')
const { hostJson } = require('./marshal.js')
const { loadBinding, programJson } = require('./native.js')
const { Output } = require('./output.js')
const { hasColor, isInteractive } = require('./terminal.js')
const { itemGroups } = require('./work.js')

const { stderr, stdout } = process
const SIGNALS = /** @type {const} */ (['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'])

function terminalJson() {
  const { COLUMNS } = process.env
  return JSON.stringify({
    isInteractive: isInteractive(stdout),
    hasKeys: isatty(0),
    columns: stdout.columns || (/^[1-9]\d{0,3}$/.test(COLUMNS ?? '') ? Number(COLUMNS) : 120),
    rows: stdout.rows || 24,
    color: hasColor(stdout),
  })
}

/**
 * Joins consecutive output for one stream into one write, and of other consecutive items of a kind keeps the last.
 * @param {import('./work.js').Item[]} items
 */
function merged(items) {
  /** @type {import('./work.js').Item[]} */
  const runs = []
  for (const [kind, text] of items) {
    const last = runs.at(-1)
    if (last?.[0] !== kind || kind === 'frame') runs.push([kind, text])
    else last[1] = ['stdout', 'stderr', 'screen'].includes(kind) ? last[1] + text : text
  }
  return runs
}

/**
 * Dies by the signal, not with an exit code, so that a shell loop that runs the command stops too. Windows can't send
 * a signal, so there it gives the code that a shell would report.
 * @param {(typeof SIGNALS)[number]} signal
 */
function dieBy(signal) {
  if (process.platform === 'win32') process.exit(128 + require('node:os').constants.signals[signal])
  process.removeAllListeners(signal).kill(process.pid, signal)
}

/**
 * Sets the exit code, or ends the process by the signal that it got.
 * @param {string[]} args
 */
async function main(args) {
  const stop = new AbortController()
  /** @type {import('./binding.js').Work} */
  let work
  const output = new Output(
    (reason) => stop.abort(reason),
    (key) => work.press(key),
  )
  /** @type {((value?: unknown) => void) | undefined} Stops waiting for a write to a full pipe. */
  let skip
  stop.signal.addEventListener('abort', () => skip?.())
  for (const name of SIGNALS) process.once(name, () => stop.abort(name))

  /** @type {import('./work.js').Start} */
  const start = (bell) => {
    work = loadBinding().command(args, hostJson(), programJson(), terminalJson(), bell)
    stdout.on('resize', () => {
      work.tell(terminalJson())
      output.redraw()
    })
    return work
  }
  try {
    for await (const items of itemGroups(start, stop.signal)) {
      for (const item of merged(items)) {
        if (item[0] === 'exit') process.exitCode = Number(item[1])
        else if (!stop.signal.aborted) {
          await new Promise((resolve, reject) => output.show(item).then((skip = resolve), reject))
        }
      }
    }
  } catch (/** @type {any} */ reason) {
    output.restore()
    if (SIGNALS.includes(reason)) dieBy(reason)
    else if (!['EPIPE', 'ECONNRESET', 'EOF'].includes(reason.code)) {
      process.exitCode = 1
      const what = reason === stop.signal.reason ? "can't write to standard output: " : ''
      stderr.write(`squad-observe: ${what}${reason.message.replace(/^squad-observe:? /, '')}\n`)
    }
  }
  output.restore()
}

module.exports = { main }
