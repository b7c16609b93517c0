"""The training loops, whose iterations are whole optimiser steps."""
