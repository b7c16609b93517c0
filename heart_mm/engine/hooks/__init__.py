"""Hooks for `TwoStageLoop`, whose iterations are whole optimiser steps."""
