package harness

import (
	"fmt"
	"slices"
)

var modelName = lazyRegexp(`^[^\s\x00-\x1f-][^\s\x00-\x1f]{0,199}$`)

func (d *Definition) checkModel(model string) error {
	switch {
	case model == "":
	case d.modelSetting.file == "":
		return fmt.Errorf("we can't choose the model of %s: leave out --model, and set it in the profile", d.Title)
	case !modelName().MatchString(model):
		return fmt.Errorf("%q is not the name of a model: give one word, as %s spells it", model, d.Title)
	}
	return nil
}

// useChangedModel makes a model that was chosen inside the session that of the launch. The flag also
// overrides the project's settings, and any model that a resumed conversation has recorded.
func (d *Definition) useChangedModel(l *Launch) {
	for _, c := range l.Changes {
		if c.Kind == d.Kind && c.File == d.modelSetting.file && slices.Equal(c.Key, d.modelSetting.key) {
			if l.Model, _ = decodeValue(c.New).(string); d.checkModel(l.Model) != nil {
				l.Model = ""
			}
		}
	}
}

// chooseModel uses the flag, which overrides a project's settings. It also writes the setting, which an ACP
// server reads, and from which any later choice then differs.
func (p *Plan) chooseModel() (err error) {
	if p.Model == "" {
		return nil
	}
	at := p.def.modelSetting
	if p.Settings[at.file], _, err = (Change{File: at.file, Key: at.key, New: encodeValue(p.Model)}).applyTo(p.Settings[at.file]); err != nil {
		return err
	}
	_, args := cutModelFlag(p.Profile.Args) // some harnesses refuse the flag twice
	p.Profile.Args = append(args, "--model", p.Model)
	return nil
}

// cutModelFlag returns the model that args choose, if any, and the other args.
func cutModelFlag(args []string) (model string, rest []string) { return cutFlag(args, "--model", "-m") }
