//! Tests that an agent makes by hand, with a browser's tools.
//!
//! Such a test has no runner to say where it begins and ends. It is taken to begin with a browser's tool, and to end
//! with a screenshot or when the agent turns to something else. Whether it passed is not known.

use observe_model::emission::{
    Amount, Body, Draft, FeatureStep, TestFields, TestMetadata, TestStep, TestType,
};

use super::session::Session;
use super::{DeriveContext, feature_fields};

pub struct BrowserTest {
    started_at: i64,
    /// Why the latest of its steps failed, if it did.
    failure: Option<String>,
}

impl Session {
    pub fn start_browser_test(&mut self, cx: &mut DeriveContext) {
        if self.browser_test.is_none() {
            self.browser_test = Some(BrowserTest { started_at: cx.now, failure: None });
            self.emit_feature_testing(cx);
            self.emit_browser_test(TestStep::BrowserTestStarted, None, cx);
        }
    }

    pub fn note_browser_step(&mut self, failure: Option<String>) {
        if let Some(test) = &mut self.browser_test {
            test.failure = failure;
        }
    }

    pub fn end_browser_test(&mut self, screenshot_path: Option<String>, cx: &mut DeriveContext) {
        let test = self.browser_test.take();
        // Screenshots that were asked for together end one test, but each must be reported.
        if test.is_none() && screenshot_path.is_none() {
            return;
        }
        let metadata = TestMetadata {
            duration: test.as_ref().map(|test| Amount::whole(cx.now - test.started_at)),
            failure_details: test.and_then(|test| test.failure),
            screenshot_path,
            ..Default::default()
        };
        self.emit_browser_test(TestStep::BrowserTestCompleted, Some(metadata), cx);
    }

    fn emit_browser_test(&self, event: TestStep, metadata: Option<TestMetadata>, cx: &mut DeriveContext) {
        let fields = TestFields { event, test_type: TestType::Browser, metadata, ..Default::default() };
        self.emit(Draft::from(Body::Test(fields)).inferred(), cx);
    }

    /// Only the feature that is guessed or said to be the current one can be named.
    pub fn emit_feature_testing(&self, cx: &mut DeriveContext) {
        let features = &cx.build.features;
        if let Some(feature) = features.current() {
            let fields = feature_fields(feature, FeatureStep::FeatureTesting, features.total());
            self.emit(Draft::from(Body::Feature(fields)).inferred(), cx);
        }
    }
}
