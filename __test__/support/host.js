'use strict'

// A real child process that hosts an observer.

const { spawn } = require('node:child_process')
const { once } = require('node:events')
const fs = require('node:fs')
const path = require('node:path')
const { environment } = require('./environment.js')
const { scratch, until } = require('./observer.js')
const { jsonLines } = require('./values.js')

const PRELUDE = `
  const fs = require('node:fs')
  const { cleanup, createObserver, replay } = require(${JSON.stringify(path.join(__dirname, '..', '..'))})
  const support = (name) => require(require('node:path').join(${JSON.stringify(__dirname)}, name))
  const { event, until, usage } = support('observer.js')
  const { dropRoot, limitFileSize } = support('obstacles.js')
  const { spend } = support('spending.js')
  const say = (value) => fs.writeSync(1, JSON.stringify(value) + '\\n')
  const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms)
  const advance = (ms) => support('clock.js').advance(process.env.HELD_STEADY_CLOCK, ms)
`

/**
 * Runs `main(argument)` as a program in the folder `cwd`. Only the text of `main` gets there, so it can use the names
 * of `PRELUDE`, and nothing of the test around it. Its `advance` moves the `heldSteadyClock` that `env` gave it.
 * `prefix` is a command to run Node under. `ended` gives how the program ended, and each value that it gave to `say`.
 */
function host(main, { cwd = scratch(), env = {}, argument, prefix = [] } = {}) {
  const file = path.join(scratch(), 'host.js')
  fs.writeFileSync(file, `${PRELUDE}\n;(${main})(${JSON.stringify(argument)})`)
  const [command, ...args] = [...prefix, process.execPath, file]
  const child = spawn(command, args, { cwd, env: environment(env), timeout: 240_000 })
  const output = { stdout: '', stderr: '' }
  for (const name of Object.keys(output)) child[name].on('data', (chunk) => (output[name] += chunk))
  const soFar = () => jsonLines(output.stdout)
  const ended = once(child, 'close').then(([code, signal]) => ({
    code,
    signal,
    stderr: output.stderr,
    said: soFar(),
  }))
  const dir = path.join(cwd, '.squad', 'logs')
  return {
    child,
    cwd,
    dir,
    log: path.join(dir, 'batch.jsonl'),
    summary: path.join(dir, 'batch-summary.json'),
    said: soFar,
    ended,
  }
}

/** What a host said, which must have ended cleanly and printed nothing else. */
async function said(main, options) {
  const result = await host(main, options).ended
  if (result.code !== 0 || result.stderr)
    throw new Error(`the host ended with ${result.code ?? result.signal}: ${result.stderr}`)
  return result.said
}

/** A host that is killed when the test `t` ends. Resolves once it has said something. */
async function readyHost(t, main, options) {
  const running = host(main, options)
  t.after(() => running.child.kill('SIGKILL'))
  await until(() => running.said().length > 0)
  return running
}

module.exports = { host, readyHost, said }
