'use strict'

// The `squad-observe` command, in a child process.

const assert = require('node:assert/strict')
const { spawn } = require('node:child_process')
const path = require('node:path')
const { environment } = require('./environment.js')
const { scratch, until } = require('./observer.js')
const { jsonLines } = require('./values.js')

const BIN = path.join(__dirname, '..', '..', 'bin', 'squad-observe.js')

/**
 * Starts the command in an empty folder, without the settings of whoever runs the tests. `output` fills as it
 * writes, and `ended` resolves to that with `code` and `signal`.
 */
function start(args, { cwd = scratch(), env = {}, input } = {}) {
  const child = spawn(process.execPath, [BIN, ...args], {
    cwd,
    env: environment({ TZ: 'UTC', COPILOT_HOME: cwd, XDG_CACHE_HOME: cwd, LOCALAPPDATA: cwd, ...env }),
  })
  const output = { stdout: '', stderr: '' }
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (text) => (output[name] += text))
  }
  // It may end without reading its input.
  child.stdin.on('error', () => {})
  if (input !== undefined) child.stdin.end(input)
  const ended = new Promise((resolve, reject) => {
    child.on('error', reject).on('close', (code, signal) => resolve({ ...output, code, signal }))
  })
  return { child, output, ended }
}

/** Resolves to `{ stdout, stderr, code, signal }`. */
function run(args, options) {
  return start(args, { input: '', ...options }).ended
}

/** What a command that must succeed prints with `--json`. */
async function runJson(args, options) {
  const { code, stdout, stderr } = await run([...args, '--json'], options)
  if (code !== 0) throw new Error(`exit ${code}: ${stderr}`)
  return JSON.parse(stdout)
}

/** Asserts that the command exits with `code`, and that what it writes to standard error matches `reason`. */
async function assertFails(args, code, reason, options) {
  const result = await run(args, options)
  assert.equal(result.code, code, `${args.join(' ')}: ${result.stderr}`)
  assert.match(result.stderr, reason)
  return result
}

/** Starts `watch`, which is ended with the test `t`. With `--json`, `snapshots()` gives those printed so far. */
function watch(t, args, options) {
  const command = start(['watch', ...args], options)
  t.after(() => command.child.kill() && command.ended)
  const snapshots = () => jsonLines(command.output.stdout)
  const latest = () => snapshots().at(-1)
  /** Resolves to the latest snapshot once `condition` holds of it. */
  const seen = (condition) => until(() => [latest()].find((snapshot) => snapshot && condition(snapshot)))
  return { ...command, snapshots, latest, seen }
}

module.exports = { BIN, assertFails, run, runJson, start, watch }
