'use strict'

// The Copilot CLI's status line. The CLI shows nothing if it fails, so a failure is printed and the exit code stays 0.

const fs = require('node:fs')
const path = require('node:path')
const { hostJson } = require('../../../marshal.js')
const { loadBinding } = require('../../../native.js')

/** Beside the installed copy of this package; see src/cli/install/receipt.rs. */
const RECEIPT = path.join(__dirname, '..', '..', '..', '..', '..', 'installed.json')
/** Set for the user's own status line, which may call this one in turn. */
const NESTED = 'SQUAD_OBSERVE_IN_STATUSLINE'
/** The CLI gives up on the whole after ten seconds. */
const OWN_LIMIT_MS = 5000

function main() {
  if (process.env[NESTED]) return
  const input = attempt(() => (fs.fstatSync(0).isCharacterDevice() ? '' : fs.readFileSync(0, 'utf8'))) ?? ''
  const command =
    fs.existsSync(RECEIPT) && attempt(() => JSON.parse(fs.readFileSync(RECEIPT, 'utf8')).alsoRun)
  const theirs = command ? runUsersOwn(command, input) : undefined
  const text = ours(input)
  if (theirs) theirs.then((above) => finish(above + text))
  else finish(text)
}

/** @param {string} input */
function ours(input) {
  try {
    return loadBinding().statusLine(input, hostJson())
  } catch {
    return 'squad-observe could not load: run `npx squad-observe install` again\n'
  }
}

/**
 * Runs the status line that the user had before, as the CLI would have.
 * @param {string} command a shell command, or the path of a program, which may have spaces
 * @param {string} input
 * @returns {Promise<string>} its lines, or nothing if it fails
 */
function runUsersOwn(command, input) {
  const { exec, execFile } = require('node:child_process')
  const file = command.replace(/^(~|\$HOME|\$\{HOME\})(?=[/\\])/, () => require('node:os').homedir())
  const isProgram = process.platform !== 'win32' && path.isAbsolute(file) && fs.existsSync(file)
  const options = { env: { ...process.env, [NESTED]: '1' }, timeout: OWN_LIMIT_MS, windowsHide: true }
  return new Promise((resolve) => {
    /** @param {unknown} error @param {string} output */
    const done = (error, output) => resolve(error || output.trim() === '' ? '' : `${output.trimEnd()}\n`)
    const child = attempt(() => (isProgram ? execFile(file, options, done) : exec(file, options, done)))
    if (child) child.stdin?.on('error', () => {}).end(input)
    else resolve('')
  })
}

/** @param {string} text */
function finish(text) {
  attempt(() => fs.writeFileSync(1, text))
}

/** @template T @param {() => T} action */
function attempt(action) {
  try {
    return action()
  } catch {
    return undefined
  }
}

module.exports = { main }
