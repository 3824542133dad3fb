//! The twelve categories. These are public and stored: the TypeScript types and the JSON Schema are written
//! from them, comments included.

use super::shape::{Amount, Extra, Identifier, Strip, choices, shapes};

choices! {
    LifecycleStep { BuildStarted, BuildCompleted, BuildFailed, BuildCancelled, BuildPaused, BuildResumed }
    SessionStep { SessionStarted, SessionEnded, SessionCheckpoint }
    SessionEndReason { Complete, ContextFull, MaxIterations, Error }
    BuildPhase {
        Orienting, Environment, Verifying, Fixing, Implementing, Testing, Documenting, Committing, Cleanup,
    }
    IterationStep { IterationStarted, IterationEnded }
    StopReason { EndTurn, ToolUse, MaxTokens }
    FeatureStep { FeatureStarted, FeatureProgress, FeatureTesting, FeaturePassed, FeatureFailed, FeatureSkipped }
    FeatureCategory { Functional, Style }
    ToolStep { ToolStarted, ToolCompleted, ToolFailed }
    FileStep { FileCreated, FileModified, FileDeleted, FileRead }
    TestStep {
        TestSuiteStarted, TestSuiteCompleted, BrowserTestStarted, BrowserTestCompleted,
        VerificationStarted, VerificationCompleted,
    }
    TestType { Unit, Integration, Browser, Verification }
    BuildPace { Normal, Slow, Fast }
    ErrorSeverity { Warning, Error, Fatal }
    ErrorSource { Agent, Tool, Sandbox, Api }
    RecoveryStrategy { Retry, Skip, Fix, Abort }
    RecoveryOutcome { Recovered, Failed }
    GitStep { GitInit, GitCommit, GitCheckpoint }
    ThinkingCategory { Planning, Analyzing, Debugging, Deciding }
}

shapes! {
    /// The build as a whole starts, pauses or ends.
    struct LifecycleFields { event: LifecycleStep } optional { metadata: LifecycleMetadata }
    open LifecycleMetadata {} optional {
        /// The title of the status card.
        name: Identifier,
        reason: String,
        total_duration: Amount,
        final_progress: FinalProgress,
    }
    struct FinalProgress { completed: u32, total: u32 } optional {}

    /// One conversation with a model.
    struct SessionFields { event: SessionStep, session_number: u32, is_initializer: bool } optional {
        metadata: SessionMetadata,
    }
    open SessionMetadata {} optional {
        context_tokens_used: Amount,
        tool_call_count: u32,
        files_modified: Vec<String>,
        features_completed: Vec<String>,
        duration: Amount,
        end_reason: SessionEndReason,
    }

    /// The kind of work that a session turns to.
    struct PhaseFields { phase: BuildPhase, session_number: u32 } optional { message: String, metadata: Extra }

    /// One call of the model, with the tools that it asks for.
    struct IterationFields {
        event: IterationStep,
        session_number: u32,
        /// Counted within its session.
        iteration_number: u32,
        /// Null when it is unknown.
        max_iterations: Option<u32>,
    } optional { metadata: IterationMetadata }
    open IterationMetadata {} optional {
        duration: Amount,
        tool_calls: u32,
        tokens_used: Amount,
        stop_reason: StopReason,
    }

    /// A change to one feature, the unit of progress.
    struct FeatureFields {
        event: FeatureStep,
        /// Stays with the feature when the list is reordered.
        feature_id: Identifier,
        /// Its place in the list, from 1.
        feature_index: u32,
        total_features: u32,
        feature: FeatureDetails,
    } optional { metadata: FeatureMetadata }
    struct FeatureDetails { category: FeatureCategory, description: String, steps: Vec<String> } optional {}
    open FeatureMetadata {} optional {
        duration: Amount,
        step_index: u32,
        step_description: String,
        test_output: String,
        screenshot_path: String,
        error_message: String,
    }

    /// A tool call. `tool` may be any name.
    struct ToolFields { event: ToolStep, tool_use_id: Identifier, tool: Identifier, input: ToolInput } optional {
        metadata: ToolMetadata,
    }
    struct ToolInput { display: String } optional { full: Extra }
    open ToolMetadata {} optional {
        duration: Amount,
        exit_code: i64,
        file_path: String,
        file_size: Amount,
        output_preview: String,
        is_error: bool,
    }

    /// A file was read, written or deleted.
    struct FileFields { event: FileStep, path: String } optional { metadata: FileMetadata }
    open FileMetadata {} optional {
        language: Identifier,
        size: Amount,
        lines_added: u32,
        lines_removed: u32,
        is_test: bool,
        is_config: bool,
    }

    /// A run of tests. A derived one has counts only if the runner's own were seen.
    struct TestFields { event: TestStep, test_type: TestType } optional { metadata: TestMetadata }
    open TestMetadata {} optional {
        command: String,
        passed: u32,
        failed: u32,
        skipped: u32,
        total: u32,
        duration: Amount,
        screenshot_path: String,
        failure_details: String,
    }

    /// How far the build has come.
    struct ProgressFields { progress: BuildProgress, timing: BuildTiming } optional {
        current_work: CurrentWork,
        metadata: Extra,
    }
    /// `total` is 0 until the features are known.
    struct BuildProgress { completed: u32, total: u32, percent_complete: Amount } optional {}
    struct BuildTiming {
        /// Excludes pauses, and the time in which no process ran.
        elapsed: Amount,
    } optional {
        estimated_remaining: Amount,
        average_feature_duration: Amount,
        current_pace: BuildPace,
    }
    /// The numbers are 0 before the first session and iteration.
    struct CurrentWork { session_number: u32, iteration_number: u32, activity: String } optional {
        feature_id: Identifier,
        feature_description: String,
    }

    /// A problem, and what is being done about it.
    struct ErrorFields { severity: ErrorSeverity, error: ErrorDetails } optional {
        recovery: Recovery,
        /// Shared by the emissions about one problem. Without it, the code and the message tell problems apart.
        problem_id: Identifier,
        metadata: Extra,
    }
    struct ErrorDetails { message: String } optional { code: Identifier, details: String, source: ErrorSource }
    struct Recovery { strategy: RecoveryStrategy } optional {
        attempt: u32,
        max_attempts: u32,
        /// Absent while the recovery goes on.
        outcome: RecoveryOutcome,
    }

    /// A repository was made, or committed to.
    struct GitFields { event: GitStep } optional { metadata: GitMetadata }
    open GitMetadata {} optional {
        commit_hash: Identifier,
        message: String,
        files_changed: u32,
        insertions: u32,
        deletions: u32,
    }

    /// What an agent says between its tool calls.
    struct ThinkingFields { category: ThinkingCategory, summary: String } optional {
        detail: String,
        metadata: Extra,
    }
}
