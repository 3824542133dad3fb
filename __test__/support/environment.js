'use strict'

// What a child process inherits: none of the settings of whoever runs the tests, or of the test runner.

const os = require('node:os')
const path = require('node:path')

const SETTINGS = /^(SQUAD_OBSERVE|OTEL_|TRACEPARENT$|NODE_TEST|TMUX|FORCE_COLOR$|NO_COLOR$|COLUMNS$)/

/** In place of the folders that a command would read in the home of whoever runs the tests. */
const ABSENT = path.join(os.tmpdir(), `squad-observe-absent-${process.pid}`)

function environment(own) {
  const inherited = Object.entries(process.env).filter(([name]) => !SETTINGS.test(name))
  return { ...Object.fromEntries(inherited), COPILOT_HOME: ABSENT, CLAUDE_CONFIG_DIR: ABSENT, ...own }
}

module.exports = { environment }
