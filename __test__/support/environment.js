'use strict'

// What a child process inherits: none of the settings of whoever runs the tests, or of the test runner.

const SETTINGS = /^(SQUAD_OBSERVE|OTEL_|TRACEPARENT$|NODE_TEST|TMUX|FORCE_COLOR$|NO_COLOR$|COLUMNS$)/

function environment(own) {
  const inherited = Object.entries(process.env).filter(([name]) => !SETTINGS.test(name))
  return { ...Object.fromEntries(inherited), ...own }
}

module.exports = { environment }
