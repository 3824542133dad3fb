'use strict'

// The `squad-observe` command, in a child process.

const { spawn } = require('node:child_process')
const path = require('node:path')
const { scratch } = require('./observer.js')

const BIN = path.join(__dirname, '..', '..', 'bin', 'squad-observe.js')
const SETTINGS = /^(SQUAD_OBSERVE|OTEL_|FORCE_COLOR$|NO_COLOR$|COLUMNS$)/

/**
 * Starts it in an empty folder, without the settings of whoever runs the tests. `output` fills as it writes, and
 * `ended` resolves to that with `code` and `signal`.
 */
function start(args, { cwd = scratch(), env = {}, input } = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !SETTINGS.test(name))
  const child = spawn(process.execPath, [BIN, ...args], {
    cwd,
    env: { ...Object.fromEntries(inherited), TZ: 'UTC', COPILOT_HOME: cwd, ...env },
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

module.exports = { BIN, run, runJson, start }
