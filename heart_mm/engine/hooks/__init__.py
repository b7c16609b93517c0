"""Hooks for a `StepLoop`, whose iterations are whole optimiser steps."""
