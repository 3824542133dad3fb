'use strict'

// A real child process that hosts an observer.

const { spawn } = require('node:child_process')
const { once } = require('node:events')
const fs = require('node:fs')
const path = require('node:path')
const { environment } = require('./environment.js')
const { scratch } = require('./observer.js')

const PRELUDE = `
  const fs = require('node:fs')
  const { createObserver } = require(${JSON.stringify(path.join(__dirname, '..', '..'))})
  const { event, until, usage } = require(${JSON.stringify(path.join(__dirname, 'observer.js'))})
  const say = (value) => fs.writeSync(1, JSON.stringify(value) + '\\n')
  const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms)
`

/**
 * Runs the function `main` as a program in the folder `cwd`, where it has the names of the prelude,
 * and `argument`. `prefix` is a command to run Node under. `ended` gives how it ended and what it said.
 */
function host(main, { cwd = scratch(), env = {}, argument, prefix = [] } = {}) {
  const file = path.join(scratch(), 'host.js')
  fs.writeFileSync(file, `${PRELUDE}\n;(${main})(${JSON.stringify(argument)})`)
  const [command, ...args] = [...prefix, process.execPath, file]
  const child = spawn(command, args, {
    cwd,
    env: environment(env),
    timeout: 240_000,
  })
  const output = { stdout: '', stderr: '' }
  for (const name of Object.keys(output)) child[name].on('data', (chunk) => (output[name] += chunk))
  const soFar = () =>
    output.stdout
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line))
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

module.exports = { host, said }
