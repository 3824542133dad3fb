'use strict'

// Projects on disk, and a run in one of them.

const { execFileSync } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { createObserver } = require('squad-observe')
const { scratch, usage } = require('./observer.js')

// The settings of whoever runs the tests would outrank a project's.
for (const name of Object.keys(process.env)) if (name.startsWith('SQUAD_OBSERVE')) delete process.env[name]

/** A new folder with these files. A name that ends in a slash is a folder, and an object is written as JSON. */
function project(files, root = scratch()) {
  for (const [name, content] of Object.entries(files)) {
    const file = path.join(root, name)
    fs.mkdirSync(name.endsWith('/') ? file : path.dirname(file), { recursive: true })
    const isBytes = typeof content === 'string' || Buffer.isBuffer(content)
    if (!name.endsWith('/')) fs.writeFileSync(file, isBytes ? content : JSON.stringify(content))
  }
  return root
}

/** A project whose config file has these settings. */
const configured = (observe) => project({ '.squad/config.json': { observe } })

/** Makes `cwd` a git repository with one commit. Its `git` runs there, without the settings of whoever runs the tests. */
function gitRepository(cwd = scratch()) {
  const env = { PATH: process.env.PATH, HOME: scratch(), GIT_CONFIG_NOSYSTEM: '1' }
  const author = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com']
  const git = (...args) =>
    execFileSync('git', [...author, ...args], { cwd, env, encoding: 'utf8', stdio: 'pipe' })
  git('init', '-b', 'main')
  git('commit', '--allow-empty', '-m', 'Start')
  return { cwd, git }
}

/** Calls `make` in the folder `cwd`. An observer reads the working folder only as it is made. */
function inFolder(cwd, make) {
  const home = process.cwd()
  process.chdir(cwd)
  try {
    return make()
  } finally {
    process.chdir(home)
  }
}

/**
 * Records each of `calls`, an agent's name and its usage, with an observer that starts in the folder `cwd`. Gives the
 * summary, with the `heard` warnings.
 */
async function runIn(cwd, options = {}, calls = [['Ripley', {}]]) {
  const heard = []
  const observer = inFolder(cwd, () => createObserver(options))
  observer.on('warning', (warning) => heard.push(warning))
  for (const [agent, data] of calls) observer.record(agent, `of ${agent}`, usage(data))
  return { ...(await observer.close()), heard }
}

module.exports = { configured, gitRepository, inFolder, project, runIn }
