'use strict'

// What the scripts share: running programs, scratch folders, and failing with a message.

const { spawn } = require('node:child_process')
const fs = require('node:fs')
const os = require('node:os')
const path = require('node:path')

const root = path.join(__dirname, '..')

/**
 * @typedef {object} RunOptions
 * @property {string} [cwd] default: the checkout
 * @property {NodeJS.ProcessEnv} [env] added to ours
 * @property {boolean} [show] pass its output on to standard error as it comes, instead of collecting it
 * @property {boolean} [interactive] give it our terminal, so that it can ask the user
 */

/**
 * Resolves to what the program printed. Rejects, with all of its output, unless it exits with 0.
 * @param {string[]} command
 * @param {RunOptions} [options]
 * @returns {Promise<string>}
 */
function run(command, { cwd = root, env, show = false, interactive = false } = {}) {
  const [program, ...args] = command
  /** @type {import('node:child_process').SpawnOptions} */
  const options = { cwd, env: { ...process.env, ...env }, stdio: show ? ['ignore', 2, 2] : ['ignore'] }
  if (interactive) options.stdio = 'inherit'
  // On Windows npm and the commands that it installs are batch files, which only a shell can start.
  const child =
    process.platform === 'win32'
      ? spawn(command.map((word) => (/^[\w./:=@+-]+$/.test(word) ? word : `"${word}"`)).join(' '), {
          ...options,
          shell: true,
        })
      : spawn(program, args, options)

  let stdout = ''
  let stderr = ''
  child.stdout?.setEncoding('utf8').on('data', (text) => (stdout += text))
  child.stderr?.setEncoding('utf8').on('data', (text) => (stderr += text))
  return new Promise((resolve, reject) => {
    child.on('error', (error) => reject(new Error(`Can't run ${program}: ${error.message}`)))
    child.on('close', (status, signal) => {
      if (status === 0) resolve(stdout)
      else reject(new Error(`\`${command.join(' ')}\` ended with ${status ?? signal}\n${stdout}${stderr}`))
    })
  })
}

/** The command that a dev dependency installed. @param {string} name */
function tool(name) {
  return path.join(root, 'node_modules', '.bin', name)
}

/** @type {string | undefined} */
let scratchRoot

/** An empty folder outside the checkout, which goes when the process ends. */
function scratch() {
  if (!scratchRoot) {
    const folder = fs.realpathSync.native(fs.mkdtempSync(path.join(os.tmpdir(), 'squad-observe-')))
    process.on('exit', () => fs.rmSync(folder, { recursive: true, force: true, maxRetries: 3 }))
    scratchRoot = folder
  }
  return fs.mkdtempSync(path.join(scratchRoot, 'work-'))
}

/** @param {...string} parts of its path, from the checkout */
function readJson(...parts) {
  return JSON.parse(fs.readFileSync(path.resolve(root, ...parts), 'utf8'))
}

/** @param {string} file @param {unknown} value */
function writeJson(file, value) {
  fs.writeFileSync(file, `${JSON.stringify(value, null, 2)}\n`)
}

/** Runs a script's work, and turns its failure into a message and exit code 1. @param {() => unknown} work */
async function main(work) {
  try {
    await work()
  } catch (error) {
    console.error(/** @type {Error} */ (error).message.trimEnd())
    process.exitCode = 1
  }
}

module.exports = { main, readJson, root, run, scratch, tool, writeJson }
